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
	progress func(done, total uint64),
) (logged, changed Run, err error) {
	before, after := &entry{change: unchanged}, &entry{change: change}
	err = play(ctx, recording, []*entry{before, after}, sim.Draws, progress)
	return before.run, after.run, err
}

// play brings each entry to a number of trials, on all cores.
func play(
	ctx context.Context, recording *sim.Recording, entries []*entry, count int, progress func(done, total uint64),
) error {
	if !recording.Varies() {
		count = 1
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	type trial struct {
		*entry
		draw int
	}
	var trials []trial
	for _, e := range entries {
		for draw := len(e.run); draw < count; draw++ {
			e.run, trials = append(e.run, sim.Trial{}), append(trials, trial{e, draw})
		}
	}
	all := &tally{report: progress, total: perTrial * uint64(len(trials))}
	for _, t := range trials {
		group.Go(func() (err error) {
			t.run[t.draw], err = recording.Try(ctx, t.change, t.draw, all.ofTrial())
			return err
		})
	}
	return group.Wait()
}

// perTrial is what each trial counts for in a tally.
const perTrial = 1000

// A tally adds up how far the trials that run at once have come.
type tally struct {
	mutex       sync.Mutex
	report      func(done, total uint64)
	done, total uint64
}

// ofTrial returns the function by which one more trial reports.
func (t *tally) ofTrial() func(done, total uint64) {
	var counted uint64
	return func(done, total uint64) {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		share := perTrial * done / total
		t.done, counted = t.done+share-counted, share
		t.report(t.done, t.total)
	}
}
