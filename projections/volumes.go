package projections

import (
	"context"
	"math"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay"
)

// A book is all that the audit and the findings need to know of a stretch of history.
type book struct {
	Ledger money.Ledger
	Notes  findings.Notes
}

func newBook() book { return book{Ledger: money.NewLedger(), Notes: findings.NewNotes()} }

// A volume is the book of several consecutive chapters. A book has an entry for every node, so one book for each
// chapter would take nearly as long to read as the log.
//
// A volume begins at the start of a range, or where the previous one ends: at the first checkpoint after each multiple
// of volumeLength. Neither depends on what is cached, so no answer does.
type volume struct {
	Extent extent
	Closed bool
	Book   book
}

// volumeLength is in commits. The part of a volume in which a range begins or ends may have to be folded.
const volumeLength = 2048

// A volume's key is its first commit, with these exceptions. A range can begin anywhere, so the first volumes of ranges
// share rangeStarts keys, and overwrite each other.
const (
	// sumKey has all complete volumes of the log added up, which is what the most common queries begin with.
	sumKey      uint64 = math.MaxUint64
	logStartKey        = sumKey - 1
	rangeStarts        = 13
)

// bookOf returns the book of some commits, and the state after the last.
func (h *History) bookOf(ctx context.Context, from, to events.Seq) (total book, end *aggregate.State, err error) {
	err = h.pass(ctx, from, to, func(p *pass) error {
		b := &binder{pass: p, length: h.volumeLength}
		if err := b.bind(ctx); err != nil {
			return err
		}
		total, end = b.total.Book, p.read.state
		return nil
	})
	return total, end, err
}

// A binder adds up the volumes of a pass, holding one at a time.
type binder struct {
	*pass
	length events.Seq
	total  *volume
	// unsummed says that total has more closed volumes than the cache has under sumKey.
	unsummed bool
	// firstKey is that of the first volume, and lastBase the checkpoint with which the last chapter begins.
	firstKey uint64
	lastBase events.Seq
}

func (b *binder) key(from events.Seq) uint64 {
	if from == b.from {
		return b.firstKey
	}
	return uint64(from)
}

func (b *binder) bind(ctx context.Context) error {
	if err := b.survey(ctx); err != nil {
		return err
	}
	if err := b.takeSum(ctx); err != nil {
		return err
	}
	for b.read == nil || b.at < b.to {
		current, err := b.takeCached(ctx)
		if err != nil {
			return err
		}
		if err := b.fill(ctx, current); err != nil {
			return err
		}
		if !current.Closed && b.unsummed && b.firstKey == logStartKey {
			b.put(sumKey, b.total)
		}
		b.add(current)
	}
	return nil
}

func (b *binder) survey(ctx context.Context) error {
	first, _, err := b.Source.Bounds(ctx)
	if err != nil {
		return err
	}
	start, err := replay.HeaderAt(ctx, b.Source, b.from)
	if err != nil {
		return err
	}
	b.firstKey = logStartKey
	if start.Step() > first {
		b.firstKey -= 1 + uint64(b.from)%rangeStarts
	}
	last, err := replay.HeaderAt(ctx, b.Source, b.to)
	b.lastBase = last.Base
	return err
}

func (b *binder) add(next *volume) {
	if b.total == nil {
		b.total = next
		return
	}
	b.total.Book.Ledger.Append(next.Book.Ledger)
	b.total.Book.Notes.Append(next.Book.Notes)
	b.total.Extent.To, b.total.Extent.ToHash, b.unsummed = next.Extent.To, next.Extent.ToHash, true
}

func (b *binder) takeSum(ctx context.Context) error {
	if b.firstKey != logStartKey {
		return nil
	}
	cached, err := b.cachedUpTo(ctx, volumeShelf, func(events.Seq) uint64 { return sumKey })
	if sum := new(volume); cached > b.at && b.store.Get(volumeShelf, sumKey, sum) {
		b.total = sum
		b.skipTo(cached)
	}
	return err
}

// takeCached adds the closed volumes that the cache has from here on. It returns the next, as far as that is cached.
func (b *binder) takeCached(ctx context.Context) (*volume, error) {
	cached, err := b.cachedUpTo(ctx, volumeShelf, b.key)
	for err == nil && b.at < cached {
		next := &volume{}
		if !b.store.Get(volumeShelf, b.key(b.at), next) {
			break
		}
		b.skipTo(next.Extent.To)
		if !next.Closed {
			return next, nil
		}
		b.add(next)
		err = ctx.Err()
	}
	return &volume{Extent: extent{From: b.at}, Book: newBook()}, err
}

// fill folds chapters into a volume until it is closed or the pass ends. It caches all but an open last chapter.
func (b *binder) fill(ctx context.Context, v *volume) error {
	for {
		from := b.at
		if err := b.readChapter(ctx, &v.Book); err != nil {
			return err
		}
		v.Closed = b.read.closed && from/b.length != b.at/b.length
		if v.Closed || (b.read.closed && b.read.last.Base == b.lastBase) {
			if err := b.keep(ctx, v); err != nil {
				return err
			}
		}
		if v.Closed || b.at == b.to {
			return nil
		}
	}
}

func (b *binder) keep(ctx context.Context, v *volume) (err error) {
	v.Extent.To, v.Extent.ToHash = b.at, b.read.position.Chain.Hash
	v.Extent.FromHash, err = hashAt(ctx, b.Source, v.Extent.From)
	if err == nil {
		b.put(b.key(v.Extent.From), v)
	}
	return err
}

// put caches a volume, unless an earlier query has cached one that reaches further.
func (b *binder) put(key uint64, v *volume) {
	var kept extent
	if !b.store.Get(volumeShelf, key, &kept) || kept.FromHash != v.Extent.FromHash || kept.To <= b.to {
		b.store.Put(volumeShelf, key, *v)
	}
}
