package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A fault strikes at once, or lies in wait for a time or a number of occasions.
type fault struct {
	Kind string `json:"kind"`
	// Type limits it to one node type.
	Type string `json:"type"`
	// Times is how many nodes or calls it strikes, and For how long it lasts. With neither, it lasts for good.
	Times int  `json:"times"`
	For   span `json:"for"`
	// By is the size of a delay or a jump, and Grant that of a short grant.
	By    span `json:"by"`
	Grant int  `json:"grant"`

	until time.Duration
}

// The faults that lie in wait.
const (
	listingFails    = "listing_fails"
	listingLags     = "listing_lags"
	throttled       = "throttled"
	noCapacity      = "no_capacity"
	shortGrant      = "short_grant"
	lostReply       = "lost_reply"
	terminateFails  = "terminate_fails"
	addressReused   = "address_reused"
	unschedulable   = "unschedulable"
	slowBoot        = "slow_boot"
	setupHangs      = "setup_hangs"
	setupFails      = "setup_fails"
	rayDown         = "ray_down"
	staleDemand     = "stale_demand"
	taskRacesDrain  = "task_races_drain"
	restartsInDrain = "restarts_in_drain"
	diskFull        = "disk_full"
	crashesOnAppend = "crashes_on_append"
)

var waitingFaults = []string{
	listingFails, listingLags, throttled, noCapacity, shortGrant, lostReply, terminateFails, addressReused, unschedulable, slowBoot,
	setupHangs, setupFails, rayDown, staleDemand, taskRacesDrain, restartsInDrain, diskFull, crashesOnAppend,
}

// The faults that strike at once.
const (
	rayletDies    = "raylet_dies"
	preempted     = "preempted"
	vanishes      = "vanishes"
	headRestarts  = "head_restarts"
	daemonCrashes = "daemon_crashes"
	clockJumps    = "clock_jumps"
)

var suddenFaults = []string{rayletDies, preempted, vanishes, headRestarts, daemonCrashes, clockJumps}

func (f *fault) check() error {
	if all := slices.Concat(waitingFaults, suddenFaults); f != nil && !slices.Contains(all, f.Kind) {
		return fmt.Errorf("fault: %q is no kind of fault: use %s", f.Kind, strings.Join(all, ", "))
	}
	return nil
}

func (w *world) inflict(f fault) {
	switch f.Kind {
	case headRestarts:
		w.ray.restart()
	case daemonCrashes:
		w.crash(time.Duration(f.For))
	case clockJumps:
		w.clock.epoch = w.clock.epoch.Add(time.Duration(f.By))
	case rayletDies, preempted, vanishes:
		victims := slices.DeleteFunc(w.cloud.living(), func(m *machine) bool { return f.Type != "" && m.Type != f.Type })
		for _, m := range victims[:min(len(victims), max(1, f.Times))] {
			if f.Kind == rayletDies {
				w.ray.kill(m)
			} else {
				m.Preempted, m.unlisted = f.Kind == preempted, f.Kind == vanishes
				w.cloud.end(m)
			}
		}
	default:
		f.until = w.clock.now + time.Duration(f.For)
		w.faults = append(w.faults, &f)
	}
}

// strikes returns the fault of a kind that strikes on this occasion, or nil.
func (w *world) strikes(kind, nodeType string) *fault {
	for i, f := range w.faults {
		if f.Kind != kind || (f.Type != "" && f.Type != nodeType) || (f.For > 0 && w.clock.now >= f.until) {
			continue
		}
		if f.Times--; f.Times == 0 {
			w.faults = slices.Delete(w.faults, i, i+1)
		}
		return f
	}
	return nil
}
