package projections

import (
	"context"
	"time"

	"github.com/tidelog/tidelog/projections/internal/tune"
	"github.com/tidelog/tidelog/replay/sim"
)

// Tuning is what other settings would have made of a stretch of history, and which of them is best.
type Tuning = tune.Report

// TuneOptions steer [History.Tune]. All are optional.
type TuneOptions struct {
	Since When
	// MaxWait is the longest mean wait that is accepted. By default it is a little more than today's.
	MaxWait *time.Duration
	// Progress is told how far the reading and the trials have come, by one goroutine at a time.
	Progress func(done, total uint64)
}

// Tune tries idle timeouts, consolidation, headroom and minimums on the work that the log shows.
func (h *History) Tune(ctx context.Context, options TuneOptions) (Tuning, error) {
	whole := progressFunc(options.Progress)
	past, err := h.pastSince(ctx, options.Since, whole.between(0, 4))
	if err != nil {
		return Tuning{}, err
	}
	recording, err := sim.Recorded(ctx, h.reading(past, whole.between(4, 8)), past.from, past.to)
	if err != nil {
		return Tuning{}, err
	}
	return tune.Tune(ctx, tune.Input{
		Since: past.since, Until: past.until, Recording: recording, Books: past.books,
		MaxWait: options.MaxWait, Progress: whole.between(8, 100),
	})
}
