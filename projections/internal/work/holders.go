// Package work says whose work holds a node, who is in the way of work that waits, and how many nodes that needs.
package work

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// On returns what holds a node, the most important first: leftovers, then whatever reserves most.
// It leaves out what the last look-up found on a node that has since gone idle or been lost.
func On(node *aggregate.Node) []events.Holder {
	if len(node.Holders) == 0 {
		return nil
	}
	holders := slices.DeleteFunc(slices.Clone(node.Holders), func(h events.Holder) bool {
		return !node.Alive || (node.Activity == events.Idle && h.Kind != events.HolderDriver && !h.Owned)
	})
	slices.SortStableFunc(holders, func(a, b events.Holder) int {
		return cmp.Or(
			trueFirst(Leftover(a), Leftover(b)),
			cmp.Compare(Fullness(Reserved(b), node.Life.Total), Fullness(Reserved(a), node.Life.Total)),
			trueFirst(App(a) != events.ServeItself, App(b) != events.ServeItself),
		)
	})
	return holders
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// App returns the Serve application that a holder belongs to, or "". A log of format 1 has only Serve's own names.
func App(holder events.Holder) string {
	if holder.App != "" {
		return holder.App
	}
	if rest, isReplica := strings.CutPrefix(holder.Class, "ServeReplica:"); isReplica {
		app, _, _ := strings.Cut(rest, ":")
		return app
	}
	if rest, isReplica := strings.CutPrefix(holder.Name, "SERVE_REPLICA::"); isReplica {
		app, _, _ := strings.Cut(rest, "#")
		return app
	}
	if strings.HasPrefix(holder.Name, "SERVE_CONTROLLER_ACTOR") || strings.HasPrefix(holder.Name, "SERVE_PROXY_ACTOR") {
		return events.ServeItself
	}
	return ""
}

// Leftover reports whether an ended job left the holder behind. Serve is meant to outlive the job that started it. Its
// actors, and all that they start, are never leftovers.
func Leftover(holder events.Holder) bool { return holder.JobEnded && App(holder) == "" }

// OnlyLeftovers reports whether there are holders, and all are leftovers.
func OnlyLeftovers(holders []events.Holder) bool {
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h events.Holder) bool { return !Leftover(h) })
}

// Only reports whether there are holders, and all are of one kind.
func Only(kind events.HolderKind, holders []events.Holder) bool {
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Kind != kind })
}

// Serves reports whether any of the holders belongs to Serve.
func Serves(holders []events.Holder) bool {
	return slices.ContainsFunc(holders, func(h events.Holder) bool { return App(h) != "" })
}

// Reserved returns what all copies of a holder reserve on their node.
func Reserved(holder events.Holder) events.Resources {
	if holder.Kind == events.HolderPlacementGroup || holder.Count <= 1 {
		return holder.Resources
	}
	return holder.Resources.Times(holder.Count)
}

// Fullness returns the largest share of any of a node's resources that an amount takes. Stored objects do not count.
func Fullness(used, total events.Resources) (share float64) {
	for _, part := range used {
		if has := total.Get(part.Name); has > 0 && part.Name != events.ObjectStoreMemory {
			share = max(share, min(1, part.Amount.Float()/has.Float()))
		}
	}
	return share
}

// JobName returns the name that people know a job by.
func JobName(job events.Job) string { return cmp.Or(job.Submission, job.ID) }

// DescribeJob gives a form such as "job train-7 (team vision)".
func DescribeJob(job events.Job) string {
	var about []string
	for _, key := range slices.Sorted(maps.Keys(job.Metadata)) {
		about = append(about, key+" "+job.Metadata[key])
	}
	if len(about) == 0 {
		return "job " + JobName(job)
	}
	return fmt.Sprintf("job %s (%s)", JobName(job), strings.Join(about, ", "))
}

// Name words a holder without its job.
func Name(holder events.Holder) string {
	some := func(noun string) string {
		if holder.Count > 1 {
			return words.Count(holder.Count, noun)
		}
		return noun
	}
	name := ""
	if holder.Name != "" && holder.Name != holder.Class {
		name = `"` + holder.Name + `"`
	}
	switch holder.Kind {
	case events.HolderActor:
		return words.Join(" ", some("actor"), holder.Class, name)
	case events.HolderTask:
		return words.Join(" ", some("task"), holder.Name)
	case events.HolderPlacementGroup:
		return words.Join(" ", "placement group", name)
	case events.HolderObjects:
		return fmt.Sprintf("%s (%s)", words.Count(max(1, holder.Count), "object"), words.Bytes(holder.Bytes))
	}
	return words.Join(" ", string(holder.Kind), holder.Name)
}

// Describe words a holder and whose it is. With the zero time, it leaves out how long ago the job ended.
func Describe(state *aggregate.State, holder events.Holder, at time.Time) string {
	text, app := Name(holder), App(holder)
	if app != "" && holder.Kind == events.HolderActor {
		holder.Name = ""
		text = Name(holder)
	}
	if holder.Detached && app == "" {
		text += " (detached)"
	}
	if holder.Owned {
		text = "its ownership of " + text
	}
	switch {
	case app == events.ServeItself:
		return text + " of Serve"
	case app != "":
		return text + " of Serve app " + app
	case holder.Job == "":
		return text
	case holder.Kind == events.HolderObjects && !holder.Owned:
		// Ray does not say whose objects a node stores, so the job is a guess.
		text += ", probably"
	}
	text += " of " + DescribeJob(state.Job(holder.Job))
	switch {
	case holder.JobEnded && holder.JobEndedMS != 0 && !at.IsZero():
		return fmt.Sprintf("%s, which ended %s ago", text, words.Span(at.Sub(time.UnixMilli(holder.JobEndedMS))))
	case holder.JobEnded:
		return text + ", which has ended"
	}
	return text + ", which is running"
}

// Owner words the job or the Serve application that a holder belongs to, or gives "".
func Owner(state *aggregate.State, holder events.Holder) string {
	switch app := App(holder); {
	case app == events.ServeItself:
		return "Serve"
	case app != "":
		return "Serve app " + app
	case holder.Job == "":
		return ""
	}
	return DescribeJob(state.Job(holder.Job))
}

// Label words a demand with its count, and a group with its name and job.
func Label(state *aggregate.State, waiting *aggregate.Waiting) string {
	demand := waiting.Demand
	var owners []string
	for _, waiter := range waiting.Waiters {
		if owner := Owner(state, waiter); owner != "" && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	whose := ""
	if len(owners) > 0 {
		whose = " of " + words.Some(owners, 2)
	}
	if demand.Kind != events.DemandGroup {
		return fmt.Sprintf("%d x %s%s", demand.Count, waiting.Key, whose)
	}
	name := string(waiting.Key)
	if len(waiting.Waiters) > 0 && waiting.Waiters[0].Name != "" && waiting.Waiters[0].Name != demand.Group {
		name = Name(waiting.Waiters[0])
	}
	bundles := words.Count(len(demand.Bundles), "bundle")
	return fmt.Sprintf("%s (%s, %s, %s in all)%s", name, demand.Strategy, bundles, Whole(demand), whose)
}

// Whole returns the resources of one copy of a demand or, for a placement group, of all its bundles.
func Whole(demand events.Demand) events.Resources {
	all := demand.Shape.Resources
	for _, bundle := range demand.Bundles {
		all = all.Plus(bundle.Resources)
	}
	return all
}

// AwaitsGroup reports whether a demand is only the task behind pg.ready(), which a log of format 1 has.
func AwaitsGroup(demand events.Demand) bool {
	other := func(need events.Resource) bool { return !strings.HasPrefix(need.Name, "bundle_group_") }
	return len(demand.Shape.Resources) > 0 && !slices.ContainsFunc(demand.Shape.Resources, other)
}

// Deployed returns a Serve application that runs under a job's id, or "". It may use what the job left behind.
func Deployed(state *aggregate.State, job string) string {
	for _, node := range state.Nodes() {
		for _, holder := range node.Holders {
			if app := App(holder); holder.Job == job && app != "" && app != events.ServeItself && node.Alive {
				return app
			}
		}
	}
	return ""
}
