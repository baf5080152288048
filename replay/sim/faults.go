package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A fault either strikes at once, or is armed for a time or a number of occasions. every-key.yaml explains each kind.
type fault struct {
	Kind string `json:"kind,omitzero"`
	// Type limits it to one node type.
	Type string `json:"type,omitzero"`
	// Subnet limits it to one subnet.
	Subnet string `json:"subnet,omitzero"`
	// Times is how many nodes or calls it strikes, and For how long it lasts. With neither, it lasts for good.
	Times int  `json:"times,omitzero"`
	For   span `json:"for,omitzero"`
	// By is the size of a delay or a jump, and Grant that of a short grant.
	By    span `json:"by,omitzero"`
	Grant int  `json:"grant,omitzero"`
	// Ends says that a drained machine is ended at its deadline.
	Ends bool `json:"ends,omitzero"`

	until time.Duration
	// lasts says that the fault outlasts the story of a random run.
	lasts bool
}

// The faults that are armed, and strike when their occasion comes.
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
	gated           = "gated"
	slowBoot        = "slow_boot"
	setupHangs      = "setup_hangs"
	setupFails      = "setup_fails"
	rayDown         = "ray_down"
	staleDemand     = "stale_demand"
	taskRacesDrain  = "task_races_drain"
	restartsInDrain = "restarts_in_drain"
	diskFull        = "disk_full"
	crashesOnAppend = "crashes_on_append"
	ownersUnknown   = "owners_unknown"
	wrongRay        = "wrong_ray"
	rival           = "rival"

	diesAfterJoining      = "dies_after_joining"
	preemptedAfterJoining = "preempted_after_joining"
)

// Seeds pick from armedFaults and suddenFaults by position, so a change to either changes the story of every seed.
var armedFaults = []string{
	listingFails, listingLags, throttled, noCapacity, shortGrant, lostReply, terminateFails, addressReused,
	unschedulable, slowBoot, setupHangs, setupFails, rayDown, staleDemand, taskRacesDrain, restartsInDrain, diskFull,
	crashesOnAppend, ownersUnknown, wrongRay, rival, diesAfterJoining, preemptedAfterJoining, gated,
}

// More armed faults. Random stories have them only for one subnet.
const refused, takenBack = "refused", "taken_back"

// The armed faults of resizing and of price look-ups.
const cannotResize, resizeFails, pricesDenied = "cannot_resize", "resize_fails", "prices_denied"

// The faults that strike at once, with a warning.
const spotNotice, drained, daemonStops = "spot_notice", "drained", "daemon_stops"

var costFaults = []string{cannotResize, resizeFails, pricesDenied, spotNotice, drained, daemonStops}

// subnetFaults can be limited to a subnet.
var subnetFaults = []string{refused, takenBack, noCapacity, slowBoot}

// The faults that strike at once.
const (
	rayletDies    = "raylet_dies"
	preempted     = "preempted"
	vanishes      = "vanishes"
	headRestarts  = "head_restarts"
	daemonCrashes = "daemon_crashes"
	clockJumps    = "clock_jumps"
	strangerJoins = "stranger_joins"
	delisted      = "delisted"
)

var suddenFaults = []string{
	rayletDies, preempted, vanishes, delisted, headRestarts, daemonCrashes, clockJumps, strangerJoins,
}

var faultKinds = slices.Concat(armedFaults, []string{refused, takenBack}, suddenFaults, costFaults)

func (f *fault) check() error {
	switch {
	case f == nil:
	case !slices.Contains(faultKinds, f.Kind):
		return fmt.Errorf("fault: %q is no kind of fault: use %s", f.Kind, strings.Join(faultKinds, ", "))
	case (f.Kind == diesAfterJoining || f.Kind == preemptedAfterJoining) && f.By <= 0:
		return fmt.Errorf("fault: %s needs by, the time from each join to the end, such as 2m", f.Kind)
	case f.Ends && (f.Kind != drained || f.By <= 0):
		return errors.New("fault: ends goes with the kind drained, and needs by, the time until its deadline")
	case (f.Kind == spotNotice || f.Kind == drained) && f.By < 0:
		return fmt.Errorf("fault: the by of %s is the time until its deadline, and cannot be negative", f.Kind)
	case f.Subnet != "" && !slices.Contains(subnetFaults, f.Kind):
		return fmt.Errorf("fault: only %s can be limited to a subnet", strings.Join(subnetFaults, ", "))
	case (f.Kind == wrongRay || f.Kind == rival) && (f.Times != 0 || f.Type != ""):
		return fmt.Errorf("fault: %s strikes the whole cluster: limit it with for, not with times or type", f.Kind)
	}
	return nil
}

func (w *world) inflict(f fault) {
	switch f.Kind {
	case headRestarts:
		w.ray.restart()
	case daemonCrashes:
		w.crash(time.Duration(f.For))
	case daemonStops:
		w.stopDaemon(time.Duration(f.For))
	case spotNotice, drained:
		w.announce(f)
	case strangerJoins:
		w.ray.admitStranger(time.Duration(f.For))
	case clockJumps:
		w.clock.epoch = w.clock.epoch.Add(time.Duration(f.By))
		w.putInForce()
	case rayletDies, preempted, vanishes, delisted:
		victims := slices.DeleteFunc(w.cloud.living(), func(m *machine) bool {
			return f.Type != "" && m.Type != f.Type
		})
		if f.Kind == delisted {
			// A list of hosts has no replicas.
			victims = slices.DeleteFunc(victims, func(m *machine) bool { return m.Replica != "" })
		}
		for _, m := range victims[:min(len(victims), max(1, f.Times))] {
			switch {
			case f.Kind == rayletDies:
				w.ray.kill(m)
			case f.Kind == delisted && !m.Delisted:
				m.Delisted, m.delisted = true, w.clock.now
			case f.Kind != delisted:
				m.Preempted, m.unlisted = f.Kind == preempted, f.Kind == vanishes
				w.cloud.end(m)
			}
		}
	default:
		f.until = w.clock.now + time.Duration(f.For)
		w.faults = append(w.faults, &f)
	}
}

// doom schedules the end of a raylet that has just joined, if such a fault is armed.
func (w *world) doom(l *life) {
	m := l.machine
	if f := w.strikes(diesAfterJoining, m.Type); f != nil {
		l.doomed = true
		w.clock.after(time.Duration(f.By), func() {
			if m.life == l {
				w.ray.kill(m)
			}
		})
	}
	if f := w.strikes(preemptedAfterJoining, m.Type); f != nil {
		l.doomed = true
		w.clock.after(time.Duration(f.By), func() { w.cloud.preempt(m) })
	}
}

// strikes returns the fault of a kind that strikes on this occasion, or nil.
func (w *world) strikes(kind, nodeType string) *fault { return w.strikesIn(kind, nodeType, "") }

func (w *world) strikesIn(kind, nodeType, subnet string) *fault {
	for i, f := range w.faults {
		elsewhere := (f.Type != "" && f.Type != nodeType) || (f.Subnet != "" && f.Subnet != subnet)
		if f.Kind != kind || elsewhere || (f.For > 0 && w.clock.now >= f.until) {
			continue
		}
		f.Times--
		if f.Times == 0 {
			w.faults = slices.Delete(w.faults, i, i+1)
		}
		return f
	}
	return nil
}
