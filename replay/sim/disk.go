package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidelog/tidelog/events"
)

// disk is the log as one run of the daemon sees it, with the faults of appending.
type disk struct {
	*world
	alive context.Context
}

func (d disk) Append(ctx context.Context, seq events.Seq, record events.Record) error {
	if d.crashed {
		return d.alive.Err()
	}
	if d.options.unjudged {
		return nil
	}
	d.noteAttempt(record)
	err := d.write(ctx, seq, record)
	if err != nil {
		d.watch.attempt.decision.failed = true
	}
	return err
}

func (d disk) write(ctx context.Context, seq events.Seq, record events.Record) error {
	if d.strikes(diskFull, "") != nil {
		return errors.New("no space left on device")
	}
	f := d.strikes(crashesOnAppend, "")
	if f == nil {
		return d.store(ctx, seq, record)
	}
	d.crash(time.Duration(f.By))
	// The crash comes before the write, before the acknowledgement, or before the commands get anywhere.
	switch d.dice.IntN(3) {
	case 0:
		return d.alive.Err()
	case 1:
		return cmp.Or(d.store(ctx, seq, record), d.alive.Err())
	}
	return d.store(ctx, seq, record)
}

func (d disk) store(ctx context.Context, seq events.Seq, record events.Record) error {
	isNew := int(seq) == len(d.result.Log.Records)+1
	err := d.result.Log.Append(ctx, seq, record)
	if err == nil && isNew {
		d.noteStored()
	}
	return err
}
