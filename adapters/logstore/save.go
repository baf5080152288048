package logstore

import (
	"context"
	"errors"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/chain"
	"github.com/tidelog/tidelog/events"
)

// SaveOptions say where a log is saved.
type SaveOptions struct {
	DataDir, Cluster string
	// Progress, if set, is told how many records have been saved.
	Progress func(done, total uint64)
}

// Save makes a new data directory hold a finished log, as if a daemon had written it and stopped. It syncs once for
// each segment, where [Store.Append] does so twice for each record.
func Save(ctx context.Context, log events.Source, options SaveOptions) error {
	dir := dataDir(options.DataDir)
	lock, err := dir.acquire(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(shipAll(ctx, log, dir, options.Progress), lock.Close()); err != nil {
		return err
	}
	// Opening fills the stream from the archive's latest checkpoint on.
	store, err := Open(ctx, Options{DataDir: options.DataDir, Cluster: options.Cluster})
	if err != nil {
		return err
	}
	return store.Close()
}

// shipAll fills the archive in rounds that each end just before a checkpoint, so that no segment is written twice.
func shipAll(ctx context.Context, log events.Source, dir dataDir, progress func(done, total uint64)) error {
	const round = 5000
	writer, err := archive.NewWriter(ctx, archive.Options{Location: dir.archive()})
	if err != nil {
		return err
	}
	first, last, err := log.Bounds(ctx)
	if err != nil {
		return err
	}
	for upTo := first + round; upTo < last; upTo += round {
		_, header, err := chain.One(ctx, log, upTo)
		if err == nil && header.Base > first {
			err = writer.Ship(ctx, beginning{log, first, header.Base - 1})
		}
		if err != nil {
			return err
		}
		if progress != nil {
			progress(uint64(upTo-first), uint64(last-first))
		}
	}
	return writer.Ship(ctx, log)
}

// beginning is a log that ends early.
type beginning struct {
	events.Source
	first, last events.Seq
}

func (b beginning) Bounds(context.Context) (first, last events.Seq, err error) {
	return b.first, b.last, nil
}
