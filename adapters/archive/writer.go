package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/adapters/internal/clustername"
	"github.com/tidelog/tidelog/events"
)

// ErrForeign is wrapped when an archive holds records that the log being shipped does not.
var ErrForeign = errors.New("the archive holds another history")

// Writer keeps an archive up to date. An archive has one Writer, and its own methods are called one at a time.
//
// The methods take the whole history as their source, the archive's own records included, because
// segments are rewritten as they are merged.
type Writer struct {
	*Archive
	// Secured, if set, is told the last record of each segment that Secure is done with.
	Secured func(events.Seq)

	// scrubbed is the last record that Scrub has looked at.
	scrubbed events.Seq
	// catalogued is the latest base that the catalog is known to have.
	cataloguing sync.Mutex
	catalogued  events.Seq
}

// NewWriter prepares to write the archive in Location, or with a Cluster in that cluster's folder there.
// It does not touch it: the archive seems empty until the first Refresh or Ship.
func NewWriter(ctx context.Context, options Options) (*Writer, error) {
	place, err := openFolder(ctx, options)
	if err != nil {
		return nil, err
	}
	if options.Cluster != "" {
		place = place.child(clustername.Token(options.Cluster))
	}
	return &Writer{Archive: &Archive{folder: place}}, nil
}

// Ship adds the records that the source has beyond the archive's last. A hole in the source stays a hole.
func (w *Writer) Ship(ctx context.Context, source events.Source) error {
	if err := w.Refresh(ctx); err != nil {
		return err
	}
	defer w.renewCatalog(ctx)
	from, last, err := source.Bounds(ctx)
	if err != nil {
		return err
	}
	segments := w.listing()
	_, shipped := segments.bounds()
	if shipped > last {
		return fmt.Errorf("%w: %s goes on to @%d, and this log ends at @%d", ErrForeign, w.Location(), shipped, last)
	} else if last == 0 {
		return nil
	}
	if shipped > 0 {
		_, head, err := chain.One(ctx, source, last)
		if err != nil {
			return err
		}
		if err := w.checkLink(ctx, source, shipped, head); err != nil || shipped == last {
			return err
		}
		from = max(from, segments.resumeAt(head))
	}
	return w.copyRange(ctx, source, from, last)
}

// checkLink makes sure that the source continues the archive, as far as both ends of the link can be read.
func (w *Writer) checkLink(ctx context.Context, source events.Source, shipped events.Seq, head events.Header) error {
	foreign := fmt.Errorf("%w: record @%d in %s is not this log's", ErrForeign, shipped, w.Location())
	theirs, header, err := chain.One(ctx, w, shipped)
	if err != nil {
		return unlessDamage(err)
	} else if header.Log != head.Log {
		return foreign
	}
	ours, next, err := chain.One(ctx, source, min(shipped+1, head.Seq))
	if err != nil {
		return unlessDamage(err)
	}
	if next.Prev != theirs.Hash() && !bytes.Equal(ours, theirs) {
		return foreign
	}
	return nil
}

func unlessDamage(err error) error {
	if errors.Is(err, events.ErrDamaged) {
		return nil
	}
	return err
}

// copyRange stores from..to as segments, and removes the ones that they replace.
func (w *Writer) copyRange(ctx context.Context, source events.Source, from, to events.Seq) error {
	plan, err := cut(ctx, source, from, to)
	if err != nil {
		return err
	}
	w.sweep(ctx, false)
	for _, s := range plan {
		if w.listing().has(s) && w.verifySegment(ctx, s) == nil {
			continue
		}
		if err := w.putSegment(ctx, source, s); err != nil {
			return err
		}
	}
	covered, err := w.refresh(ctx)
	for _, s := range covered {
		// The merged segment is read back before a piece of it is removed, as a crash may have come before its
		// check.
		if chain.Walk(ctx, w, s.first, s.last, nil) == nil {
			err = errors.Join(err, w.folder.remove(ctx, s.name()))
		}
	}
	return err
}

// cut divides a range into segments, at each base and around each hole.
func cut(ctx context.Context, source events.Source, from, to events.Seq) ([]segment, error) {
	var plan []segment
	err := chain.WalkPastHoles(ctx, source, from, to, func(_ events.Record, header events.Header) error {
		if len(plan) == 0 || plan[len(plan)-1].last != header.Seq-1 {
			plan = append(plan, segment{first: header.Seq})
		}
		current := &plan[len(plan)-1]
		current.last = header.Seq
		if header.Base == current.first {
			current.base = true
		} else if header.Base > current.first && header.Base <= header.Seq {
			current.last = header.Base - 1
			plan = append(plan, segment{first: header.Base, last: header.Seq, base: true})
		}
		return nil
	}, func(*events.MissingError) error { return nil })
	return plan, err
}

func (w *Writer) putSegment(ctx context.Context, source events.Source, s segment) error {
	err := w.folder.put(ctx, s.name(), func(file io.Writer) error {
		out := newEncoder(file)
		err := chain.Walk(ctx, source, s.first, s.last, func(record events.Record, header events.Header) error {
			return out.add(header.Seq, record)
		})
		if err != nil {
			return err
		}
		return out.finish(nil)
	})
	if err != nil {
		return fmt.Errorf("archiving @%d to @%d: %w", s.first, s.last, err)
	}
	return w.verifySegment(ctx, s)
}

// verifySegment reads a segment's file afresh, index and all.
func (w *Writer) verifySegment(ctx context.Context, s segment) error {
	file, err := w.openSegment(ctx, s)
	if err != nil {
		return err
	}
	return chain.Walk(ctx, &File{reader: file}, s.first, s.last, nil)
}

// Secure returns nil once the records from..to read back from the archive. It rewrites those that do
// not from the source, and returns the damage that it has mended in that way.
func (w *Writer) Secure(ctx context.Context, source events.Source, from, to events.Seq) (mended []error, err error) {
	for from <= to {
		s, ok := w.listing().atOrAfter(from)
		var damage error
		if ok && s.first <= from {
			damage = w.verifySegment(ctx, s)
		} else {
			end := to
			if ok {
				end = s.first - 1
			}
			s = segment{first: from, last: end}
			damage = &events.MissingError{From: s.first, To: s.last, Where: w.Location()}
		}
		if damage != nil {
			unreadable := errors.Is(damage, events.ErrDamaged) || errors.Is(damage, events.ErrNewerFormat)
			if !unreadable && !errors.Is(damage, fs.ErrNotExist) {
				return mended, damage
			}
			if err := chain.Walk(ctx, source, s.first, s.last, nil); err != nil {
				return mended, err
			}
			if err := w.copyRange(ctx, source, s.first, s.last); err != nil {
				return mended, err
			}
			mended = append(mended, damage)
		}
		if w.Secured != nil {
			w.Secured(s.last)
		}
		from = s.last + 1
	}
	return mended, nil
}

// Scrub calls Secure on one segment, taking each in turn. A loss that a repair has logged is no error.
func (w *Writer) Scrub(ctx context.Context, source events.Source) (mended []error, err error) {
	segments := w.listing()
	if len(segments) == 0 {
		return nil, nil
	}
	s, ok := segments.atOrAfter(w.scrubbed + 1)
	if !ok {
		s = segments[0]
	}
	w.scrubbed = s.last
	mended, err = w.Secure(ctx, source, s.first, s.last)
	if hole, ok := errors.AsType[*events.MissingError](err); ok && repaired(ctx, source, hole) {
		return mended, nil
	}
	return mended, err
}

// Prune removes the oldest history until the archive takes at most size bytes. What is left starts
// at a base no later than keep, even if that takes more. That base is announced before anything is removed.
func (w *Writer) Prune(ctx context.Context, size int64, keep events.Seq, announce func(first events.Seq)) error {
	segments := w.listing()
	start, total := len(segments), int64(0)
	for i, s := range slices.Backward(segments) {
		length, err := w.folder.size(ctx, s.name())
		if err != nil {
			return err
		}
		total += length
		if total > size && start < len(segments) {
			break
		}
		if s.base && s.first <= keep {
			start = i
		}
	}
	if start == 0 || start == len(segments) {
		return nil
	}
	defer w.renewCatalog(ctx)
	announce(segments[start].first)
	w.mu.Lock()
	w.segments = segments[start:]
	w.mu.Unlock()
	files, _, err := w.folder.list(ctx)
	for _, name := range files {
		if s, ok := parseSegment(name); ok && s.first < segments[start].first && err == nil {
			err = w.folder.remove(ctx, name)
		}
	}
	return err
}
