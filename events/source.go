package events

import (
	"context"
	"fmt"
	"iter"
)

// Source is stored history: a stream, an archive, a .tlog file, or several of them read as one.
// Reading never changes it. Its methods may be called from several goroutines.
type Source interface {
	// Bounds returns the first and last sequence held, or 0 and 0. The first is always a base (see [Header]).
	Bounds(ctx context.Context) (first, last Seq, err error)
	// Read yields the records from..to in order, and ends after an error. Both lie within the bounds.
	// It never skips a record: one that is absent or unreadable is a *[MissingError].
	// Reading one record is cheap, because searches by time do it often.
	Read(ctx context.Context, from, to Seq) iter.Seq2[Record, error]
}

// MissingError reports records that a source should hold and cannot give. It wraps [ErrDamaged].
type MissingError struct {
	From, To Seq
	// Where names the file or stream.
	Where string
}

func (e *MissingError) Error() string {
	if e.From == e.To {
		return fmt.Sprintf("%v: record @%d is missing or unreadable in %s", ErrDamaged, e.From, e.Where)
	}
	return fmt.Sprintf("%v: records @%d to @%d are missing or unreadable in %s", ErrDamaged, e.From, e.To, e.Where)
}

func (e *MissingError) Unwrap() error { return ErrDamaged }

// Chain checks that records follow one another. The zero Chain accepts any first record.
type Chain struct {
	// Last and Hash describe the latest record accepted.
	Last Header
	Hash Hash
}

// Add accepts the next record, whose header the caller has read from it.
func (c *Chain) Add(record Record, header Header) error {
	switch {
	case c.Last.Seq == 0:
	case header.Log != c.Last.Log:
		return fmt.Errorf("%w: record @%d belongs to log %s, not %s", ErrDamaged, header.Seq, header.Log, c.Last.Log)
	case header.Seq != c.Last.Seq+1:
		return fmt.Errorf("%w: record @%d follows @%d", ErrDamaged, header.Seq, c.Last.Seq)
	case header.Prev != c.Hash:
		return fmt.Errorf("%w: the link from @%d to @%d is broken", ErrDamaged, c.Last.Seq, header.Seq)
	}
	c.Last, c.Hash = header, record.Hash()
	return nil
}
