package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// readLeftovers gives each ended job a sign for the nodes that leftovers keep, or take up most of.
func (r *reading) readLeftovers(_ money.Tag, nodes []*aggregate.Node) {
	for _, node := range nodes {
		patience := 30 * time.Minute
		if r.leftoversKeep(node) {
			patience = min(shortestReported, max(time.Minute, r.Policy().IdleTimeoutOf(r.Policy().Type(node.Type))))
		} else if !mostlyLeftovers(node) {
			continue
		}
		for _, holder := range node.Holders {
			if work.Leftover(holder) {
				r.leftover(holder, patience, node.Created, node.HoldersSeq).addNode(node)
			}
		}
	}
}

func (r *reading) leftoversKeep(node *aggregate.Node) bool {
	return r.RoleOf(node) == events.RoleWorker && keptByLeftovers(node.Holders) && !r.minimumKeeps(node.Type)
}

func (s *sign) addNode(node *aggregate.Node) { s.Nodes = union(s.Nodes, node.ID) }

// leftover returns the sign of a holder's job, which wordLeftovers completes. from is the earliest moment since which
// the holder can have been there.
func (r *reading) leftover(holder events.Holder, patience time.Duration, from aggregate.Moment, at events.Seq) *sign {
	t := leakTag(r.State, holder.Job)
	s := r.signs[t]
	if s == nil {
		s = r.add(t, sign{Patience: patience, Jobs: r.jobsOf([]events.Holder{holder}), Evidence: []events.Seq{at}})
	}
	s.Patience = min(s.Patience, patience)
	if holder.JobEndedMS != 0 {
		s.Lasted = max(s.Lasted, min(r.age(from), r.Now().Wall().Sub(time.UnixMilli(holder.JobEndedMS))))
	}
	return s
}

// orphans returns the signs of the ended jobs whose leftovers a demand stands for.
func (r *reading) orphans(waiting *aggregate.Waiting) (signs []*sign) {
	for _, waiter := range waiting.Waiters {
		signs = union(signs, r.leftover(waiter, standstill, waiting.Since, waiting.Since.Seq))
	}
	return signs
}

// wordLeftovers names all that each job left, also where it does no harm by itself: it may own the rest.
func (r *reading) wordLeftovers() {
	left := map[money.Tag][]events.Holder{}
	collect := func(holders []events.Holder) {
		for _, holder := range holders {
			if !work.Leftover(holder) {
				continue
			}
			if t := leakTag(r.State, holder.Job); r.signs[t] != nil {
				left[t] = append(left[t], holder)
			}
		}
	}
	for _, node := range r.Nodes() {
		if node.Alive {
			collect(node.Holders)
		}
	}
	for _, waiting := range r.Demands() {
		collect(waiting.Waiters)
	}
	for t, holders := range left {
		app := work.Deployed(r.State, holders[0].Job)
		if app != "" && !slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Detached }) {
			// A log of format 1 does not say that Serve's replicas own these.
			delete(r.signs, t)
			continue
		}
		s := r.signs[t]
		r.wordLeftover(s, holders)
		// The job also deployed a Serve application, which may use what it left. So there is no remedy.
		if app != "" {
			s.Advisory, s.CauseKey, s.Remedy = s.Blocks == "", "", Remedy{}
		}
	}
}

// namesOf words holders, with the alike ones of all nodes as one.
func namesOf(holders []events.Holder) (names []string) {
	var kinds []events.Holder
	for _, holder := range holders {
		at := slices.IndexFunc(kinds, func(k events.Holder) bool {
			return k.Kind == holder.Kind && k.Class == holder.Class && k.Name == holder.Name
		})
		if at >= 0 {
			kinds[at].Count = max(1, kinds[at].Count) + max(1, holder.Count)
			kinds[at].Bytes += holder.Bytes
		} else if len(kinds) < mostNames {
			kinds = append(kinds, holder)
		}
	}
	for _, kind := range kinds {
		names = append(names, work.Name(kind))
	}
	return names
}

func (r *reading) wordLeftover(s *sign, holders []events.Holder) {
	job := r.Job(holders[0].Job)
	var kinds []string
	for _, holder := range holders {
		kinds = union(kinds, string(holder.Kind)+holder.Class)
		if command := advice.End(holder); command != "" {
			s.Remedy.Commands = union(s.Remedy.Commands, command)
		}
	}
	var kept, shared []*aggregate.Node
	for _, id := range s.Nodes {
		if node := r.Node(id); r.leftoversKeep(node) {
			kept = append(kept, node)
		} else if mostlyLeftovers(node) {
			shared = append(shared, node)
		}
	}
	s.Summary = fmt.Sprintf("%s has ended, and left %s behind", work.DescribeJob(job), words.Some(namesOf(holders), 2))
	if len(kept) > 0 {
		s.Summary += ", which keeps " + some(kept)
	} else if len(shared) > 0 {
		s.Summary += ", which takes up much of " + some(shared)
	}
	s.Cause = "a detached actor or placement group outlives its job, with all that it owns"
	if slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Detached }) {
		s.Lesson = `have the job end it before it exits, or make it without lifetime="detached"`
	} else {
		s.Cause = "something that outlives the job still refers to it, or owns it"
		s.Lesson = "have the job end the detached actors that it makes"
	}
	if r.Policy().LeakExpiry == nil && slices.ContainsFunc(holders, events.Holder.Leftover) {
		s.Lesson += "; or set leak_expiry_s, which ends what jobs leave behind"
	}
	if slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Class != "" }) {
		slices.Sort(kinds)
		s.CauseKey = fmt.Sprint(kinds, job.Metadata)
	}
	if len(s.Remedy.Commands) > 0 {
		s.Cure = advice.Unless(r.State, job.ID) + runAll(s.Remedy.Commands)
		return
	}
	r.cureUnnamed(s, holders, kept)
}

// cureUnnamed is for leftovers that no command can name, such as several alike unnamed actors, which are logged without
// ids. Removing their node ends them, but also whatever a running job owns from there, which is looked up only on idle
// nodes. So that is the remedy only in a log of format 1, which can name no leftover at all.
func (r *reading) cureUnnamed(s *sign, holders []events.Holder, kept []*aggregate.Node) {
	s.Cure = fmt.Sprintf("find it with `ray list actors --filter job_id=%s --filter state=ALIVE` or "+
		"`ray list placement-groups`, and end it if nothing uses it", holders[0].Job)
	kept = slices.DeleteFunc(kept, func(node *aggregate.Node) bool { return !work.OnlyLeftovers(node.Holders) })
	if len(kept) == 0 || r.Policy().ReadOnly {
		return
	}
	reserves := slices.ContainsFunc(holders, func(h events.Holder) bool { return len(h.Resources) > 0 })
	if formatTwo := reserves || r.Job(holders[0].Job).StartedMS != 0; formatTwo {
		s.Cure += fmt.Sprintf("; %s ends it with its node, and with all that other jobs own from there",
			advice.Command("remove", kept[0], "--force"))
		return
	}
	s.Remedy.Commands = forceAll(kept)
	s.Cure = advice.Unless(r.State, holders[0].Job) + runAll(s.Remedy.Commands)
}

func runAll(commands []string) string {
	const shown = 3
	var texts []string
	for _, command := range commands[:min(len(commands), shown)] {
		texts = append(texts, quoted(command))
	}
	cure := "run " + strings.Join(texts, " and ")
	if len(commands) > shown {
		cure += fmt.Sprintf(" and the %d more that `tidelog why --json` lists", len(commands)-shown)
	}
	return cure
}
