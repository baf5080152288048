package packing

import "math"

// A sieve finds, in a long list, the next entry that has enough of everything, without looking at each. It is a tree of
// upper bounds. An entry may shrink or end without telling the sieve: a search that finds a bound too high tightens it.
type sieve struct {
	// entry returns the amounts at a position and the marks that it bears, which are none once it has ended.
	entry func(position int) (vector, marks)
	size  int
	// leaves is a power of two. Tree node n has the children 2n and 2n+1, and width amounts in most.
	leaves, width int
	most          vector
	marks         []marks
	// effort is raised by each step of a search.
	effort *int
}

// marks is a set of classes of entry. Different classes may share a bit.
type marks uint64

const (
	allMarks = ^marks(0)
	// leafSize is how many entries one bound stands for.
	leafSize = 8
)

func markOf(class int) marks { return 1 << (class % 64) }

func (m *model) newSieve(size int, entry func(int) (vector, marks)) *sieve {
	s := &sieve{entry: entry, size: size, width: len(m.dims), effort: &m.effort}
	s.build()
	return s
}

func (s *sieve) build() {
	s.leaves = 1
	for s.leaves*leafSize < s.size {
		s.leaves *= 2
	}
	s.most, s.marks = make(vector, 2*s.leaves*s.width), make([]marks, 2*s.leaves)
	for n := 2*s.leaves - 1; n > 0; n-- {
		s.tighten(n)
	}
	*s.effort += s.size
}

func (s *sieve) bound(n int) vector { return s.most[n*s.width : (n+1)*s.width] }

// include raises a bound to cover some amounts.
func (s *sieve) include(n int, amounts vector, borne marks) {
	bound := s.bound(n)
	for d, amount := range amounts {
		bound[d] = max(bound[d], amount)
	}
	s.marks[n] |= borne
}

// tighten makes a bound that of what is right below it.
func (s *sieve) tighten(n int) {
	s.marks[n] = 0
	for d := range s.width {
		s.most[n*s.width+d] = math.MinInt64
	}
	if n < s.leaves {
		s.include(n, s.bound(2*n), s.marks[2*n])
		s.include(n, s.bound(2*n+1), s.marks[2*n+1])
		return
	}
	first := (n - s.leaves) * leafSize
	for position := first; position < min(first+leafSize, s.size); position++ {
		if amounts, borne := s.entry(position); borne != 0 {
			s.include(n, amounts, borne)
		}
	}
}

// raise must be called for an entry that has grown, has come back, or is new at the end of the list.
func (s *sieve) raise(position int) {
	s.size = max(s.size, position+1)
	if s.size > s.leaves*leafSize {
		s.build()
	}
	amounts, borne := s.entry(position)
	for n := s.leaves + position/leafSize; n > 0 && borne != 0; n /= 2 {
		s.include(n, amounts, borne)
	}
}

// A want is a search among the positions from first up to end, for some amounts and any of some marks.
type want struct {
	first, end int
	least      vector
	marks      marks
}

// find returns the first position that has what is wanted, or else its end.
func (s *sieve) find(w *want) int {
	if position := s.search(w, 1, 0, s.leaves*leafSize); position >= 0 {
		return position
	}
	return w.end
}

// search looks below a tree node, which stands for the positions from first up to end. It returns -1 for none.
func (s *sieve) search(w *want, n, first, end int) int {
	*s.effort++
	if end <= w.first || first >= w.end || s.marks[n]&w.marks == 0 || !covers(s.bound(n), w.least) {
		return -1
	}
	position := s.searchBelow(w, n, first, end)
	if position < 0 && first >= w.first {
		s.tighten(n)
	}
	return position
}

func (s *sieve) searchBelow(w *want, n, first, end int) int {
	if n >= s.leaves {
		return s.scan(w, max(first, w.first), min(end, w.end, s.size))
	}
	middle := (first + end) / 2
	if position := s.search(w, 2*n, first, middle); position >= 0 {
		return position
	}
	return s.search(w, 2*n+1, middle, end)
}

func (s *sieve) scan(w *want, first, end int) int {
	for position := first; position < end; position++ {
		if amounts, borne := s.entry(position); borne&w.marks != 0 && covers(amounts, w.least) {
			return position
		}
	}
	return -1
}
