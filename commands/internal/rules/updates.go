package rules

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// updates sets new nodes up and recovers lost ones, and then brings up to date those whose mounts or commands
// have changed. An updater that was cut off runs again.
func updates(f *fleet.Fleet) []Proposal {
	if !f.Policy.Updaters {
		return nil
	}
	var urgent, others []Proposal
	for _, unit := range f.Attention {
		if unit.Type == nil || unit.Standing == fleet.Leaving || unit.Fault == events.RemovedInterrupted {
			continue
		}
		for i, host := range unit.Hosts {
			mode := modeToStartRay(host)
			if needsAnotherTry(f, unit, host) {
				mode = events.UpdateSetup
			}
			if mode != "" {
				urgent = append(urgent, Proposal{Unit: unit, Hosts: unit.Hosts[i : i+1], Update: mode})
			}
		}
		others = append(others, updatesInPlace(f, unit)...)
	}
	return slices.Concat(urgent, others)
}

// modeToStartRay returns the updater that a host without Ray needs now, if any.
func modeToStartRay(h fleet.Host) events.UpdateMode {
	booted := h.Phase == aggregate.Booting && h.Instance.State == events.InstanceRunning
	switch {
	case h.Update.InFlight || h.Alive:
	case h.NeedsRecovery:
		return events.UpdateRecover
	case (booted || h.Phase == aggregate.SettingUp) && h.Update.Error == "":
		return events.UpdateSetup
	case h.Phase == aggregate.Updating && !h.DrainInFlight():
		return events.UpdateInPlace
	}
	return ""
}

// needsAnotherTry reports whether to repeat the failed set-up of a host whose slice is kept by work on its other hosts.
// That work mostly waits for this very host, so the slice would otherwise be neither replaced nor used.
func needsAnotherTry(f *fleet.Fleet, unit *fleet.Unit, h fleet.Host) bool {
	failed := h.Phase == aggregate.SettingUp && h.Update.Error != "" && h.Instance.State == events.InstanceRunning
	if !failed || h.Alive || !unit.Type.Slice || !unit.Reasons.Has(events.KeepWork) {
		return false
	}
	pause := fleet.Backoff(h.Update.Failures, f.Policy.BackoffMin, f.Policy.BackoffMax, h.Update.ID)
	return f.Reached(h.Update.Exited.Time + pause)
}

func updatesInPlace(f *fleet.Fleet, unit *fleet.Unit) (proposals []Proposal) {
	var behind []fleet.Host
	for _, host := range unit.Hosts {
		if ready(f, host, events.UpdateInPlace) && f.LacksCommands(host.Node, unit.Type) {
			behind = append(behind, host)
		}
	}
	if len(behind) > 0 {
		proposals = append(proposals, Proposal{Unit: unit, Hosts: behind, Update: events.UpdateInPlace})
	}
	// Files need not wait for the update above.
	for i, host := range unit.Hosts {
		if ready(f, host, events.UpdateSync) && f.LacksFiles(host.Node) {
			proposals = append(proposals, Proposal{Unit: unit, Hosts: unit.Hosts[i : i+1], Update: events.UpdateSync})
		}
	}
	return proposals
}

// ready reports whether a host can be updated now. A failed update is retried after a back-off or an edit. The node
// stays meanwhile, as it still does its work.
func ready(f *fleet.Fleet, h fleet.Host, mode events.UpdateMode) bool {
	if h.Phase != aggregate.Running || !h.Runs() || h.Update.InFlight {
		return false
	}
	last := cmp.Or(h.Behind, &aggregate.Update{})
	retry := last.Exited.Time + fleet.Backoff(last.Failures, f.Policy.BackoffMin, f.Policy.BackoffMax, last.ID)
	edited := f.State.Cluster().Configured.Seq > last.Exited.Seq
	return last.Failures == 0 || edited || (mode == events.UpdateSync && last.Mode != mode) || f.Reached(retry)
}
