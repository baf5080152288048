package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// thrashWindow is how soon after a needless removal a launch of the same type counts as thrash.
const thrashWindow = 10 * time.Minute

// A drive is the reason for which nodes of a type come and go. Nodes with the same drive form one loop.
type drive struct {
	// edits says that changes to the config remove them, and used that they ran something.
	edits, used bool
	// purpose is what they are launched for. All placement groups are one purpose, as each has a new id.
	purpose string
}

func driveOf(each fate) (d drive, short bool) {
	d = drive{used: each.Worked, purpose: cmp.Or(string(each.Purpose), "min_workers")}
	if strings.HasPrefix(d.purpose, "placement group ") {
		d.purpose = "placement groups"
	}
	switch each.Removal {
	case events.RemovedOutdated, events.RemovedMaxWorkers, events.RemovedMaxWorkersPerType:
		return drive{edits: true}, each.Ended.Since(each.Began) < 30*time.Minute
	case events.RemovedIdle, events.RemovedConsolidated, events.RemovedNotNeeded, events.RemovedReplaced:
		return d, !each.Worked || each.Ended.Since(each.Began) < 30*time.Minute
	}
	return d, false
}

// loops finds the launches of a type that are undone again and again, unless another finding has their nodes.
func (f *finder) loops(name string, fates []fate) {
	byDrive := map[drive][]fate{}
	var drives []drive
	for _, each := range fates {
		d, short := driveOf(each)
		if !short || !each.Launched || each.Meant || f.charged[each.ID] {
			continue
		}
		if cause := f.byTag[tag(launchLoop, string(each.Purpose))]; cause != nil && !each.Worked {
			f.blame(cause, []fate{each})
			continue
		}
		if byDrive[d] == nil {
			drives = append(drives, d)
		}
		byDrive[d] = append(byDrive[d], each)
	}
	for _, d := range drives {
		pause := 2 * time.Hour
		if d.used {
			pause = thrashWindow
		}
		runs := slices.DeleteFunc(series(byDrive[d], pause), func(run []fate) bool { return !d.worthTelling(run) })
		if len(runs) > 0 {
			f.loop(name, d, runs)
		}
	}
}

func (d drive) worthTelling(run []fate) bool {
	var paid time.Duration
	for _, each := range run {
		paid += each.Ended.Since(each.Began)
	}
	if d.used {
		// Some coming and going is what an autoscaler is for.
		return rounds(run) >= 2*repeated
	}
	return rounds(run) >= repeated || (!d.edits && paid >= 4*time.Hour)
}

func (f *finder) loop(name string, d drive, runs [][]fate) {
	all, latest := slices.Concat(runs...), runs[len(runs)-1]
	first, last := latest[0], latest[len(latest)-1]
	period := last.Ended.Since(first.Began) / time.Duration(rounds(latest))
	found := f.blank(launchLoop)
	f.found = append(f.found, found)
	f.blame(found, all)
	edited := !d.edits && f.state.Cluster().Configured.Seq > last.Ended.Seq
	lately := f.lately(latest)
	found.Open = !edited && f.age(last.Ended) < 2*period && rounds(lately) >= repeated && d.worthTelling(lately)

	demands := map[events.DemandKey]bool{}
	for _, each := range all {
		demands[each.Purpose] = true
	}
	found.Jobs = f.jobsWaitingAs(demands)
	whose, nodes := d.purpose, words.Count(len(all), "node")
	if len(found.Jobs) > 0 {
		whose += " of job " + words.Some(found.Jobs, 2)
	}
	found.Summary = fmt.Sprintf("%s of type %s were launched and removed, in %s",
		nodes, name, words.Count(rounds(all), "round"))
	switch {
	case d.edits && f.state.Cluster().Configured.Seq < first.Began.Seq:
		found.Cause = fmt.Sprintf("they go as %s to make room for a minimum, and their work brings them back",
			last.Removal)
		found.Cure = "raise the cluster's max_workers, so that the minimums and the work both fit"
	case d.edits:
		found.Cause = fmt.Sprintf("the config changes about every %s, and they go as %s",
			words.Span(period), last.Removal)
		found.Cure = "stop whatever rewrites the config; `tidelog timeline --kind config_changed` lists its edits"
	case d.used:
		found.Advisory = true
		f.wordThrash(found, name, whose, latest)
	case slices.ContainsFunc(latest, func(each fate) bool { return each.Echo }):
		found.Summary, found.Advisory = found.Summary+", and never ran anything", true
		found.Cause = "a Ray Data job asks for more nodes while it is busy, even if it cannot use them"
		found.Cure = "give the job resource_limits, in the execution_options of its DataContext"
	default:
		found.Summary += ", and never ran anything"
		f.wordInVain(found, name, whose, latest, period)
	}
}

func (f *finder) wordThrash(found *Finding, name, whose string, run []fate) {
	var away time.Duration
	for i := 1; i < len(run); i++ {
		away = max(away, run[i].Began.Since(run[i-1].Ended))
	}
	policy := f.state.Policy()
	timeout := policy.IdleTimeoutOf(policy.Type(name))
	// A node that is kept takes the work at once, so it is idle for longer, by its boot time.
	enough := (timeout + away + run[len(run)-1].Boot + time.Minute).Truncate(time.Minute) + time.Minute
	found.Cause = fmt.Sprintf("%s comes back within %s of its nodes being removed, and waits for new ones each time",
		whose, words.Span(away))
	found.Remedy.Settings = advice.Settings{advice.OfType(name, "idle_timeout_s"): int(enough.Seconds())}
	found.Cure = fmt.Sprintf("%s; `tidelog replay --set %s` estimates the cost", found.Remedy.Settings.In(policy),
		advice.Argument(slices.Collect(maps.Keys(found.Remedy.Settings))[0], int(enough.Seconds())))
}

func (f *finder) wordInVain(found *Finding, name, whose string, run []fate, period time.Duration) {
	last := run[len(run)-1]
	found.Cause = whose + " waited, and was served elsewhere or withdrawn before they could take it"
	if rounds(run) > 1 {
		found.Cause += "; that happens about every " + words.Span(period)
	}
	if last.Removal == events.RemovedReplaced {
		found.Cause = "they are launched for " + whose + ", and give up their place under a limit to other work"
		found.Cure = "raise the cluster's max_workers, so that both fit"
		return
	}
	policy := f.state.Policy()
	found.Cure = "have it submit less at a time, so that the nodes at hand keep up"
	if policy.Type(name) != nil && rounds(run) > 1 {
		// A node that is kept until the next burst takes that at once.
		stay := (2*period + time.Minute).Truncate(time.Minute)
		found.Remedy.Settings = advice.Settings{advice.OfType(name, "idle_timeout_s"): int(stay.Seconds())}
		found.Cure += "; or, to keep the nodes from one time to the next, " + found.Remedy.Settings.In(policy)
	}
}
