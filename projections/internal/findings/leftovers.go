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

// readLeftovers gives each ended job a sign for the nodes that only leftovers keep.
func (r *reading) readLeftovers(_ money.Tag, nodes []*aggregate.Node) {
	for _, node := range nodes {
		for _, holder := range node.Holders {
			if !work.Leftover(holder) {
				continue
			}
			s := r.leftover(holder, node)
			timeout := r.Policy().IdleTimeoutOf(r.Policy().Type(node.Type))
			s.Patience = min(s.Patience, max(time.Minute, timeout))
		}
	}
}

// leftover returns the sign of a holder's job, which wordLeftovers completes.
func (r *reading) leftover(holder events.Holder, node *aggregate.Node) *sign {
	t := leakTag(r.State, holder.Job)
	s := r.signs[t]
	if s == nil {
		s = r.add(t, sign{Patience: trifle, Jobs: r.jobsOf([]events.Holder{holder})})
		s.Evidence = append(s.Evidence, node.HoldersSeq)
	}
	s.Nodes = union(s.Nodes, node.ID)
	if holder.JobEndedMS != 0 {
		s.Lasted = max(s.Lasted, min(r.age(node.Created), r.Now().Wall().Sub(time.UnixMilli(holder.JobEndedMS))))
	}
	return s
}

// wordLeftovers names all that each job left, also where it does no harm by itself: it may own the rest.
func (r *reading) wordLeftovers() {
	left := map[*sign][]events.Holder{}
	for _, node := range r.Nodes() {
		for _, holder := range node.Holders {
			if !work.Leftover(holder) || !node.Alive {
				continue
			}
			s := r.signs[leakTag(r.State, holder.Job)]
			if s != nil && len(left[s]) < mostNames {
				left[s] = append(left[s], holder)
			}
		}
	}
	for s, holders := range left {
		r.wordLeftover(s, holders)
	}
}

func (r *reading) wordLeftover(s *sign, holders []events.Holder) {
	job := r.Job(holders[0].Job)
	var names, kinds []string
	for _, holder := range holders {
		names, kinds = union(names, work.Name(holder)), union(kinds, string(holder.Kind)+holder.Class)
		if command := advice.End(holder); command != "" {
			s.Remedy.Commands = union(s.Remedy.Commands, command)
		}
	}
	var kept []*aggregate.Node
	for _, id := range s.Nodes {
		if node := r.Node(id); r.RoleOf(node) == events.RoleWorker && keptByLeftovers(node.Holders) {
			kept = append(kept, node)
		}
	}
	s.Summary = fmt.Sprintf("%s has ended, and left %s behind", work.DescribeJob(job), words.Some(names, 2))
	if len(kept) > 0 {
		s.Summary += ", which keeps " + some(kept)
	}
	s.Cause = "a detached actor or placement group outlives its job, with all that it owns"
	if slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Detached }) {
		s.Lesson = `have the job end it before it exits, or make it without lifetime="detached"`
	} else {
		s.Cause = "something that outlives the job still refers to it, or owns it"
		s.Lesson = "have the job end the detached actors that it makes"
	}
	if slices.ContainsFunc(holders, func(h events.Holder) bool { return h.Class != "" }) {
		slices.Sort(kinds)
		s.Like = fmt.Sprint(kinds, job.Metadata)
	}
	if len(s.Remedy.Commands) > 0 {
		s.Cure = runAll(s.Remedy.Commands)
		return
	}
	r.cureUnnamed(s, holders, kept)
}

// cureUnnamed is for leftovers that no command can name. Removing their node ends them, but also whatever a running
// job owns from there, which is looked up only on idle nodes. So that is the remedy only in a log of format 1, which
// can name no leftover at all.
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
	for _, node := range kept {
		s.Remedy.Commands = append(s.Remedy.Commands, strings.Trim(advice.Command("remove", node, "--force"), "`"))
	}
	s.Cure = runAll(s.Remedy.Commands)
}

func runAll(commands []string) string {
	const shown = 3
	var texts []string
	for _, command := range commands[:min(len(commands), shown)] {
		texts = append(texts, quoted(command))
	}
	cure := "if nothing uses it, run " + strings.Join(texts, " and ")
	if len(commands) > shown {
		cure += fmt.Sprintf(" and the %d more that `tidelog why --json` lists", len(commands)-shown)
	}
	return cure
}
