package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Stopped is the workers that the provider keeps stopped. They are no nodes, and their disks are billed.
type Stopped struct {
	// Reusable counts those that a launch can start again. The Unusable ones are due to be terminated.
	// Those with the prospect key_unreadable are neither.
	Reusable int             `json:"reusable"`
	Unusable int             `json:"unusable"`
	Workers  []StoppedWorker `json:"workers"`
}

// StoppedWorker is one of them. It has had its prospect Since then, as far as tidelog has seen.
type StoppedWorker struct {
	events.StoppedWorker
	Since time.Time `json:"since"`
	// Problem is why the last try to terminate it failed.
	Problem events.Problem `json:"problem,omitzero"`
}

func (v view) reviewStopped(status *Status) {
	var reusable, unusable, unchecked []events.StoppedWorker
	for _, each := range v.Stopped() {
		switch {
		case each.Terminated:
			continue
		case each.Worker.Prospect == events.ProspectReusable:
			reusable = append(reusable, each.Worker)
		case each.Worker.Prospect.Useless():
			unusable = append(unusable, each.Worker)
		default:
			unchecked = append(unchecked, each.Worker)
		}
		worker := StoppedWorker{StoppedWorker: each.Worker, Since: each.Since.Wall(), Problem: each.Problem}
		status.Stopped.Workers = append(status.Stopped.Workers, worker)
	}
	status.Stopped.Reusable, status.Stopped.Unusable = len(reusable), len(unusable)
	if len(reusable) > 0 {
		status.note("%s kept for reuse, with disks that are billed: %s",
			words.Count(len(reusable), "stopped worker"), tallyStopped(reusable))
	}
	if len(unusable) > 0 {
		status.note("%s that cannot be reused: %s; %s",
			words.Count(len(unusable), "stopped worker"), tallyStopped(unusable), sweepRule(v.Policy()))
	}
	if len(unchecked) > 0 {
		status.note("%s", v.describeUnchecked(unchecked))
	}
}

func (v view) describeUnchecked(workers []events.StoppedWorker) string {
	return fmt.Sprintf("%s neither reused nor terminated, with disks that are billed: %s; the launch hash cannot be "+
		"checked without the file in auth.%s, so restore that, or end what you do not need at the provider",
		words.Count(len(workers), "stopped worker"), tallyStopped(workers),
		cmp.Or(strings.Join(v.Policy().UnreadableKeys, " and auth."), "ssh_private_key"))
}

func sweepRule(policy *events.Policy) string {
	return fmt.Sprintf("such a one is terminated after %s, unless removals are paused, "+
		"the config does not load or tidelog cannot act", words.Span(policy.SweepGrace()))
}

// tallyStopped counts workers by type and by what speaks against them.
func tallyStopped(workers []events.StoppedWorker) string {
	counts := map[string]int{}
	for _, worker := range workers {
		kind := "of type " + worker.Type
		if worker.Type == "" {
			kind = "with no type"
		}
		if worker.Prospect != events.ProspectReusable {
			kind += " (" + string(worker.Prospect) + ")"
		}
		counts[kind]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	return strings.Join(parts, ", ")
}

func (v view) narrateStopped(change *events.StoppedChanged) (text string, routine bool) {
	var unconfirmed []string
	for _, instance := range change.Gone {
		was := v.StoppedInstance(instance)
		if was != nil && was.Worker.Prospect.Useless() && !was.Terminated && !was.InFlight {
			unconfirmed = append(unconfirmed, instance)
		}
	}
	if len(unconfirmed) > 0 {
		text = "no longer listed as stopped, though no sweep is known to have succeeded: " +
			words.Some(unconfirmed, namedStopped)
	}
	var unusable, unchecked []events.StoppedWorker
	for _, worker := range change.Set {
		if worker.Prospect.Useless() {
			unusable = append(unusable, worker)
		} else if worker.Prospect != events.ProspectReusable {
			unchecked = append(unchecked, worker)
		}
	}
	if len(unchecked) > 0 {
		text = words.Join("; ", v.describeUnchecked(unchecked), text)
	}
	if len(unusable) > 0 {
		text = words.Join("; ", fmt.Sprintf("%s cannot be reused: %s; %s",
			words.Count(len(unusable), "stopped worker"), tallyStopped(unusable), sweepRule(v.Policy())), text)
	}
	if text != "" {
		return text, false
	}
	return fmt.Sprintf("stopped workers: %d more can be reused, and %d are no longer stopped",
		len(change.Set), len(change.Gone)), true
}

// namedStopped is how many instances a line of the timeline names.
const namedStopped = 10

func narrateSweep(command *events.Sweep) string {
	names := make([]string, len(command.Workers))
	for i, worker := range command.Workers {
		names[i] = fmt.Sprintf("%s (%s)", worker.Instance, worker.Prospect)
	}
	return fmt.Sprintf("terminating %s that cannot be reused: %s",
		words.Count(len(names), "stopped worker"), words.Some(names, namedStopped))
}

func narrateSwept(outcome *events.Swept) string {
	done := words.Join(": ", "terminated "+words.Count(len(outcome.Terminated), "stopped worker"),
		words.Some(outcome.Terminated, namedStopped))
	switch {
	case outcome.Problem == events.Problem{}:
		return done
	case len(outcome.Terminated) == 0:
		return "stopped workers could not be terminated: " + outcome.Problem.Error()
	}
	return done + "; the rest could not be terminated: " + outcome.Problem.Error()
}
