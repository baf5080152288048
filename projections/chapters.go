package projections

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/cache"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay"
)

// cacheLayout changes whenever what is kept in the cache does.
const cacheLayout = "layout.4"

// The cache's shelves, one for each kind of summary.
const (
	endedShelf   = "ended"
	pricesShelf  = "prices"
	volumeShelf  = "volumes"
	repairsShelf = "repairs"
)

// An extent is the commits From to To, and the time between them. Every summary in the cache begins with its own.
type extent struct {
	From, To events.Seq
	// The hashes of those two records tie it to one history.
	FromHash, ToHash events.Hash
}

// A chapter is the commits from one checkpoint to the next. A complete one never changes, so its summary can be cached.
type chapter[T any] struct {
	Extent  extent
	Summary T
}

// endedBy returns the nodes that ended up to a commit. Some may be listed twice.
func (h *History) endedBy(ctx context.Context, to events.Seq) (ended []tenure, err error) {
	span, err := replay.SpanOf(ctx, h.options.Source)
	if err != nil {
		return nil, err
	}
	err = h.pass(ctx, span.First.Seq, max(to, span.First.Seq), func(p *pass) error {
		ended = nil
		return eachChapter(ctx, p, endedShelf, func(r *reader) []tenure { return r.ended },
			func(more []tenure) { ended = append(ended, more...) })
	})
	return ended, err
}

func (h *History) pricesOf(ctx context.Context, from, to events.Seq) (prices money.Prices, err error) {
	err = h.pass(ctx, from, to, func(p *pass) error {
		prices = nil
		return eachChapter(ctx, p, pricesShelf, func(r *reader) money.Prices { return r.prices },
			func(later money.Prices) { prices = prices.Then(later) })
	})
	return prices, err
}

// A pass goes through the commits from..to in order: by the cache where it has them, else by folding.
type pass struct {
	Options
	store    *cache.Cache
	from, to events.Seq
	// at is the commit that the pass has reached, and read the latest chapter that it has folded, or nil.
	at   events.Seq
	read *reader
	// tookCached says that some commits were skipped because the cache had them.
	tookCached bool
}

var errCacheOutdated = errors.New("records have been lost since they were cached")

// pass calls run, and again if that finds the cache outdated.
func (h *History) pass(ctx context.Context, from, to events.Seq, run func(*pass) error) error {
	first, err := replay.HeaderAt(ctx, h.options.Source, from)
	if err != nil {
		return err
	}
	store := cache.Open(h.options.CacheDir, first.Log.String(), cacheLayout)
	defer store.Close()
	for {
		err := run(&pass{Options: h.options, store: store, from: from, to: to, at: from})
		if !errors.Is(err, errCacheOutdated) {
			return err
		}
	}
}

// eachChapter hands add the summaries of a pass in order.
func eachChapter[T any](ctx context.Context, p *pass, shelf string, of func(*reader) T, add func(T)) error {
	for {
		cached, err := p.cachedUpTo(ctx, shelf, chapterKey)
		if err != nil {
			return err
		}
		for p.at < cached {
			var next chapter[T]
			if !p.store.Get(shelf, chapterKey(p.at), &next) {
				break
			}
			add(next.Summary)
			p.skipTo(next.Extent.To)
		}
		if err := errors.Join(ctx.Err(), p.readChapter(ctx, nil)); err != nil {
			return err
		}
		add(of(p.read))
		if p.at == p.to {
			return nil
		}
	}
}

func chapterKey(from events.Seq) uint64 { return uint64(from) }

// cachedUpTo returns the last commit that a shelf's consecutive summaries reach from here. They are chained by hashes,
// so checking the last against the source proves them all.
func (p *pass) cachedUpTo(ctx context.Context, shelf string, key func(events.Seq) uint64) (events.Seq, error) {
	last := extent{To: p.at}
	for {
		var next extent
		found := p.store.Get(shelf, key(last.To), &next)
		fits := next.From == last.To && next.From < next.To && next.To <= p.to
		if !found || !fits || (last.To != p.at && next.FromHash != last.ToHash) {
			break
		}
		last = next
	}
	if last.To == p.at {
		return p.at, nil
	}
	hash, err := hashAt(ctx, p.Source, last.To)
	switch {
	case errors.Is(err, events.ErrDamaged):
		// Folding tells whether a repair has logged that loss.
		return p.at, nil
	case err != nil || hash != last.ToHash:
		return p.at, err
	}
	return last.To, nil
}

func hashAt(ctx context.Context, source events.Source, seq events.Seq) (events.Hash, error) {
	record, err := replay.RecordAt(ctx, source, seq)
	return record.Hash(), err
}

func (p *pass) skipTo(seq events.Seq) {
	p.at, p.tookCached = seq, true
	p.report(seq)
}

func (p *pass) report(seq events.Seq) {
	if p.Progress != nil {
		p.Progress(uint64(seq-p.from), uint64(p.to-p.from))
	}
}

var errChapterEnds = errors.New("a checkpoint closes the chapter")

// readChapter folds on, up to the end of the next checkpoint or of the pass. It adds to a book, unless that is nil.
func (p *pass) readChapter(ctx context.Context, into *book) (err error) {
	r, before, from := &reader{}, p.read, p.at
	if into != nil {
		r.keepBook(into, before)
	}
	var first events.Header
	note := func(state *aggregate.State, commit events.Commit) error {
		r.after(state, commit)
		p.report(commit.Seq)
		if commit.Seq == from {
			first = commit.Header
		}
		if commit.Base != first.Base {
			return errChapterEnds
		}
		return nil
	}
	visit := func(state *aggregate.State, commit events.Commit) error {
		state.Fold(commit)
		return note(state, commit)
	}
	options := replay.ScanOptions{From: from, To: p.to, Visit: visit, Fleeting: true}
	// Resuming saves restoring the checkpoint. That is not done under policy version 1, whose checkpoints lack part of
	// the state, as the answer would then depend on where the fold began.
	if before != nil && before.last.Seq == from && before.last.PolicyVersion > 1 {
		options.Resume = before.position
		_ = note(before.state, events.Commit{Header: before.last.Header}) // no chapter ends at its first commit
	}
	r.position, err = replay.Scan(ctx, p.Source, options)
	r.closed = errors.Is(err, errChapterEnds)
	if err != nil && !r.closed {
		return err
	}
	r.finish()
	p.read, p.at = r, r.last.Seq
	if err := p.heedRepair(r.repaired); err != nil {
		return err
	}
	if r.closed && first.Step() == first.Base {
		return p.keepChapter(ctx, from, before)
	}
	return nil
}

func (p *pass) keepChapter(ctx context.Context, from events.Seq, before *reader) (err error) {
	whole := extent{From: from, To: p.at, ToHash: p.read.position.Chain.Hash}
	if before != nil && before.last.Seq == from {
		whole.FromHash = before.position.Chain.Hash
	} else {
		whole.FromHash, err = hashAt(ctx, p.Source, from)
	}
	if err != nil {
		return err
	}
	p.store.Put(endedShelf, chapterKey(from), chapter[[]tenure]{whole, p.read.ended})
	p.store.Put(pricesShelf, chapterKey(from), chapter[money.Prices]{whole, p.read.prices})
	return nil
}

// heedRepair empties a cache that was filled before a repair, as its summaries may cover records that were lost. Until
// a query comes across the repair, answers still include those records.
func (p *pass) heedRepair(repaired events.Seq) error {
	var known events.Seq
	if repaired == 0 || (p.store.Get(repairsShelf, 0, &known) && known >= repaired) {
		return nil
	}
	p.store.Forget()
	p.store.Put(repairsShelf, 0, repaired)
	if p.tookCached {
		return errCacheOutdated
	}
	return nil
}
