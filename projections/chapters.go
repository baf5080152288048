package projections

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/cache"
	"github.com/tidelog/tidelog/replay"
)

// The cache's shelves. Their names change whenever what is kept on them does.
const (
	endedShelf  = "ended.1"
	ledgerShelf = "ledger.1"
)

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
	err = summarise(ctx, h, span.First.Seq, max(to, span.First.Seq), endedShelf,
		func(m *meter) []tenure { return m.ended }, func(more []tenure) { ended = append(ended, more...) })
	return ended, err
}

func (h *History) ledgerOf(ctx context.Context, from, to events.Seq) (ledger, error) {
	total := newMeter().ledger
	err := summarise(ctx, h, from, to, ledgerShelf, func(m *meter) ledger { return m.ledger }, total.append)
	return total, err
}

// summarise hands add the summaries of from..to in order: from the cache where it has them, else by folding.
func summarise[T any](
	ctx context.Context, h *History, from, to events.Seq, shelf string, of func(*meter) T, add func(T),
) error {
	first, err := replay.HeaderAt(ctx, h.options.Source, from)
	if err != nil {
		return err
	}
	store := cache.Open(h.options.CacheDir, first.Log.String())
	defer store.Close()
	for at := from; ; {
		chapters, err := cachedChapters[T](ctx, h.options.Source, store, shelf, at, to)
		if err != nil {
			return err
		}
		for _, each := range chapters {
			add(each.Summary)
			at = each.To
		}
		m, end, closed, err := h.readChapter(ctx, at, to, func(seq events.Seq) {
			if h.options.Progress != nil {
				h.options.Progress(uint64(seq-from), uint64(to-from))
			}
		})
		if err != nil {
			return err
		}
		if closed {
			fromHash, fromErr := hashAt(ctx, h.options.Source, at)
			toHash, toErr := hashAt(ctx, h.options.Source, end)
			if err := errors.Join(fromErr, toErr); err != nil {
				return err
			}
			store.Put(endedShelf, uint64(at), chapter[[]tenure]{
				From: at, To: end, FromHash: fromHash, ToHash: toHash, Summary: m.ended,
			})
			store.Put(ledgerShelf, uint64(at), chapter[ledger]{
				From: at, To: end, FromHash: fromHash, ToHash: toHash, Summary: m.ledger,
			})
		}
		add(of(m))
		if end == to {
			return nil
		}
		at = end
	}
}

// cachedChapters returns the chapters that the cache has in a row from a commit on. Each is chained
// to the next, so checking the last against the source proves them all.
func cachedChapters[T any](
	ctx context.Context, source events.Source, store *cache.Cache, shelf string, from, to events.Seq,
) ([]chapter[T], error) {
	var chapters []chapter[T]
	for {
		var next chapter[T]
		if !store.Get(shelf, uint64(from), &next) || next.From != from || next.To <= from || next.To > to ||
			(len(chapters) > 0 && next.FromHash != chapters[len(chapters)-1].ToHash) {
			break
		}
		chapters, from = append(chapters, next), next.To
	}
	if len(chapters) == 0 {
		return nil, nil
	}
	hash, err := hashAt(ctx, source, from)
	if err != nil || hash != chapters[len(chapters)-1].ToHash {
		return nil, err
	}
	return chapters, nil
}

func hashAt(ctx context.Context, source events.Source, seq events.Seq) (events.Hash, error) {
	record, err := replay.RecordAt(ctx, source, seq)
	return record.Hash(), err
}

var errChapterEnds = errors.New("a checkpoint closes the chapter")

// readChapter meters the commits from one on, up to the end of the next checkpoint or up to `to`.
// It is closed if it ran from a checkpoint, or the log's start, to a checkpoint.
func (h *History) readChapter(
	ctx context.Context, from, to events.Seq, progress func(events.Seq),
) (m *meter, end events.Seq, closed bool, err error) {
	m = newMeter()
	var base events.Seq
	fromBase := false
	visit := func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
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
	_, err = replay.Scan(ctx, h.options.Source, replay.ScanOptions{From: from, To: to, Visit: visit})
	m.close()
	if errors.Is(err, errChapterEnds) {
		return m, end, fromBase, nil
	}
	return m, to, false, err
}
