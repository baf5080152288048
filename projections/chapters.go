package projections

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/cache"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay"
)

// The cache's shelves. Their names change whenever what is kept on them does.
const (
	endedShelf  = "ended.1"
	pricesShelf = "prices.2"
	bookShelf   = "book.3"
)

// A book is all that the audit and the findings need to know of a stretch of history.
type book struct {
	_      struct{} `cbor:",toarray"`
	Ledger money.Ledger
	Notes  findings.Notes
}

func newBook() book { return book{Ledger: money.NewLedger(), Notes: findings.NewNotes()} }

// A reader sums commits up as they are folded.
type reader struct {
	meter    *money.Meter
	recorder *findings.Recorder
	ended    []tenure
	state    *aggregate.State
	touched  []*aggregate.Node
	// last is the latest commit, and position where the fold stands after it.
	last     events.Commit
	position commands.Position
}

func (r *reader) after(state *aggregate.State, commit events.Commit) {
	r.state, r.last, r.touched = state, commit, r.touched[:0]
	for _, event := range commit.Events {
		if node := state.Node(NodeOf(event)); node != nil && node.Phase != aggregate.Terminated {
			r.touched = append(r.touched, node)
		}
	}
	// A large commit names each node several times.
	slices.SortFunc(r.touched, func(a, b *aggregate.Node) int { return cmp.Compare(a.ID, b.ID) })
	r.touched = slices.Compact(r.touched)
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != state.Now().Seq {
			break
		}
		r.touched = append(r.touched, node)
		if node.MergedInto == 0 {
			r.ended = append(r.ended, tenureOf(node))
		}
	}
	r.meter.After(state, commit, r.touched)
	r.recorder.After(state, commit, r.touched)
}

func (r *reader) book() book { return book{Ledger: r.meter.Ledger, Notes: r.recorder.Notes} }

// A chapter sums up the commits From to To, and the time between them. Chapters run from one
// checkpoint to the next, so a closed one never changes and can be cached.
type chapter[T any] struct {
	_        struct{} `cbor:",toarray"`
	From, To events.Seq
	// The hashes of those two records tie it to one history.
	FromHash, ToHash events.Hash
	Summary          T
}

// endedBy returns the nodes that ended up to a commit. Some may be listed twice.
func (h *History) endedBy(ctx context.Context, to events.Seq) ([]tenure, error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return nil, err
	}
	var ended []tenure
	_, err = summarise(ctx, h, span.First.Seq, max(to, span.First.Seq), endedShelf,
		func(r *reader) []tenure { return r.ended }, func(more []tenure) { ended = append(ended, more...) })
	return ended, err
}

func (h *History) pricesOf(ctx context.Context, from, to events.Seq) (prices money.Prices, err error) {
	_, err = summarise(ctx, h, from, to, pricesShelf, func(r *reader) money.Prices { return r.meter.Ledger.Prices },
		func(later money.Prices) { prices = prices.Then(later) })
	return prices, err
}

// bookOf returns the book of some commits, and the state after the last.
func (h *History) bookOf(ctx context.Context, from, to events.Seq) (book, *aggregate.State, error) {
	total := newBook()
	end, err := summarise(ctx, h, from, to, bookShelf, (*reader).book, func(next book) {
		total.Ledger.Append(next.Ledger)
		total.Notes.Append(next.Notes)
	})
	return total, end, err
}

// summarise hands add the summaries of from..to in order: from the cache where it has them, else by folding.
// It returns the state at the end.
func summarise[T any](
	ctx context.Context, h *History, from, to events.Seq, shelf string, of func(*reader) T, add func(T),
) (*aggregate.State, error) {
	first, err := replay.HeaderAt(ctx, h.options.Source, from)
	if err != nil {
		return nil, err
	}
	store := cache.Open(h.options.CacheDir, first.Log.String())
	defer store.Close()
	var before *reader
	for at := from; ; {
		cached, err := cachedUpTo(ctx, h.options.Source, store, shelf, at, to)
		if err != nil {
			return nil, err
		}
		// One at a time, as a week's chapters together outweigh the daemon's container.
		for at < cached {
			var next chapter[T]
			if !store.Get(shelf, uint64(at), &next) {
				break
			}
			add(next.Summary)
			at = next.To
		}
		read, end, closed, err := h.readChapter(ctx, before, at, to, func(seq events.Seq) {
			if h.options.Progress != nil {
				h.options.Progress(uint64(seq-from), uint64(to-from))
			}
		})
		if err != nil {
			return nil, err
		}
		if closed {
			fromHash, fromErr := hashAt(ctx, h.options.Source, at)
			toHash, toErr := hashAt(ctx, h.options.Source, end)
			if err := errors.Join(fromErr, toErr); err != nil {
				return nil, err
			}
			for name, summary := range map[string]any{
				endedShelf: read.ended, pricesShelf: read.meter.Ledger.Prices, bookShelf: read.book(),
			} {
				store.Put(name, uint64(at), chapter[any]{
					From: at, To: end, FromHash: fromHash, ToHash: toHash, Summary: summary,
				})
			}
		}
		add(of(read))
		if end == to {
			return read.state, nil
		}
		at, before = end, read
	}
}

// unread takes the place of a summary that is not wanted.
type unread struct{}

func (*unread) UnmarshalCBOR([]byte) error { return nil }

// cachedUpTo returns where the chapters end that the cache has in a row from a commit on. Each is chained
// to the next, so checking the last against the source proves them all.
func cachedUpTo(
	ctx context.Context, source events.Source, store *cache.Cache, shelf string, from, to events.Seq,
) (events.Seq, error) {
	last := chapter[unread]{To: from}
	for {
		var next chapter[unread]
		if !store.Get(shelf, uint64(last.To), &next) || next.From != last.To || next.To <= next.From || next.To > to ||
			(last.To != from && next.FromHash != last.ToHash) {
			break
		}
		last = next
	}
	if last.To == from {
		return from, nil
	}
	hash, err := hashAt(ctx, source, last.To)
	if err != nil || hash != last.ToHash {
		return from, err
	}
	return last.To, nil
}

func hashAt(ctx context.Context, source events.Source, seq events.Seq) (events.Hash, error) {
	record, err := replay.RecordAt(ctx, source, seq)
	return record.Hash(), err
}

var errChapterEnds = errors.New("a checkpoint closes the chapter")

// readChapter meters the commits from one on, up to the end of the next checkpoint or up to `to`.
// It is closed if it ran from a checkpoint, or the log's start, to a checkpoint. before is the reader of an earlier
// chapter, or nil.
func (h *History) readChapter(
	ctx context.Context, before *reader, from, to events.Seq, progress func(events.Seq),
) (m *reader, end events.Seq, closed bool, err error) {
	m = &reader{meter: money.NewMeter(findings.TagOf), recorder: findings.NewRecorder()}
	var base events.Seq
	fromBase := false
	note := func(state *aggregate.State, commit events.Commit) error {
		m.after(state, commit)
		progress(commit.Seq)
		end = commit.Seq
		if commit.Seq == from {
			base, fromBase = commit.Base, commit.Step() == commit.Base
		}
		if commit.Base != base {
			return errChapterEnds
		}
		return nil
	}
	options := replay.ScanOptions{From: from, To: to, Visit: func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
		return note(state, commit)
	}}
	// Going on saves restoring the checkpoint. One of policy version 1 has less than the state that it was made of.
	if before != nil && before.last.Seq == from && before.last.PolicyVersion > 1 {
		options.Resume = before.position
		_ = note(before.state, before.last) // no chapter ends at its first commit
	}
	m.position, err = replay.Scan(ctx, h.options.Source, options)
	m.meter.Close()
	if errors.Is(err, errChapterEnds) {
		return m, end, fromBase, nil
	}
	return m, to, false, err
}
