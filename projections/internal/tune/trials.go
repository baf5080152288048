package tune

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

// An entry is some settings and their trials.
type entry struct {
	settings Settings
	change   func(events.Policy) events.Policy
	run      Run
}

func unchanged(policy events.Policy) events.Policy { return policy }

// Compare plays a recording with the policies that it had, and with changed ones.
func Compare(
	ctx context.Context, recording *sim.Recording, change func(events.Policy) events.Policy,
) (logged, changed Run, err error) {
	before, after := &entry{change: unchanged}, &entry{change: change}
	err = play(ctx, recording, []*entry{before, after}, sim.Draws, func(_, _ int) {})
	return before.run, after.run, err
}

// play brings each entry to a number of trials, on all cores.
func play(ctx context.Context, recording *sim.Recording, entries []*entry, count int, progress func(int, int)) error {
	if !recording.Varies() {
		count = 1
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var trials []func() error
	for _, e := range entries {
		for draw := len(e.run); draw < count; draw++ {
			e.run = append(e.run, sim.Trial{})
			trials = append(trials, func() (err error) {
				e.run[draw], err = recording.Try(ctx, e.change, draw)
				return err
			})
		}
	}
	var reporting sync.Mutex
	done := 0
	for _, trial := range trials {
		group.Go(func() error {
			err := trial()
			if err != nil {
				return err
			}
			reporting.Lock()
			defer reporting.Unlock()
			done++
			progress(done, len(trials))
			return nil
		})
	}
	return group.Wait()
}
