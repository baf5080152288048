package archive

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// A segment is one immutable file of an archive. Its name encodes these fields, so a listing is the archive's index.
type segment struct {
	first, last events.Seq
	// base says that a fold can start at first. Other segments continue the one before them.
	base bool
}

func (s segment) name() string {
	extension := "part"
	if s.base {
		extension = "tlog"
	}
	return fmt.Sprintf("%016d-%016d.%s", s.first, s.last, extension)
}

func parseSegment(name string) (segment, bool) {
	stem, extension, _ := strings.Cut(name, ".")
	left, right, _ := strings.Cut(stem, "-")
	first, _ := strconv.ParseUint(left, 10, 63)
	last, _ := strconv.ParseUint(right, 10, 63)
	s := segment{first: events.Seq(first), last: events.Seq(last), base: extension == "tlog"}
	// An archive has many segments, so the usual names are validated without formatting them again.
	const digits = 16
	usual := len(left) == digits && len(right) == digits && (s.base || extension == "part")
	return s, 0 < first && first <= last && (usual || s.name() == name)
}

// listing is the segments that make up an archive, in order. The first starts at a base.
type listing []segment

// arrange sorts files into a listing, and the segments that others cover. Those are left between
// writing a merged segment and removing its pieces.
func arrange(files []string) (live listing, covered []segment) {
	var all []segment
	for _, name := range files {
		if s, ok := parseSegment(name); ok {
			all = append(all, s)
		}
	}
	return arrangeSegments(all)
}

// arrangeSegments takes over its argument.
func arrangeSegments(all []segment) (live listing, covered []segment) {
	live = all[:0]
	slices.SortFunc(all, func(a, b segment) int {
		if order := cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)); order != 0 {
			return order
		}
		return strings.Compare(b.name(), a.name())
	})
	for _, s := range all {
		if len(live) == 0 {
			if s.base {
				live = append(live, s)
			}
			continue
		}
		n := len(live)
		switch {
		case s.last <= live[n-1].last && !s.base:
			covered = append(covered, s)
		case s.last <= live[n-1].last && s.first == live[n-1].first:
			covered = append(covered, s)
		case s.last <= live[n-1].last:
			// This segment lies within a wider one. It is kept, because its base starts the archive once that one is
			// pruned.
		case n > 1 && s.first <= live[n-2].last+1 && !live[n-1].base:
			covered = append(covered, live[n-1])
			live[n-1] = s
		default:
			live = append(live, s)
		}
	}
	return live, covered
}

func (l listing) bounds() (first, last events.Seq) {
	if len(l) == 0 {
		return 0, 0
	}
	return l[0].first, l[len(l)-1].last
}

// atOrAfter returns the segment that holds seq, or else the next one.
func (l listing) atOrAfter(seq events.Seq) (segment, bool) {
	if i := sort.Search(len(l), func(i int) bool { return l[i].last >= seq }); i < len(l) {
		return l[i], true
	}
	return segment{}, false
}

func (l listing) has(s segment) bool {
	found, ok := l.atOrAfter(s.last)
	return ok && found == s
}

// resumeAt returns where the next segment should begin, so that it absorbs earlier ones. Once there is a new base, it
// absorbs all pieces since the previous base. Until then it absorbs only those under twice its own length, so there are
// O(log n) pieces and a record is rewritten O(log n) times.
func (l listing) resumeAt(head events.Header) events.Seq {
	opening := len(l) - 1
	for !l[opening].base && l[opening-1].last+1 >= l[opening].first {
		opening--
	}
	if head.Base > l[opening].first && l[opening].base {
		return l[opening].first
	}
	start := l[len(l)-1].last + 1
	for i := len(l) - 1; i >= opening && l[i].last-l[i].first < 2*(head.Seq-start+1); i-- {
		start = l[i].first
	}
	return start
}
