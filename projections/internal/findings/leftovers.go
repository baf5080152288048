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
		if node := r.Node(id); r.RoleOf(node) == events.RoleWorker && work.OnlyLeftovers(node.Holders) {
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
	if len(s.Remedy.Commands) == 0 && !r.Policy().ReadOnly {
		for _, node := range kept {
			s.Remedy.Commands = append(s.Remedy.Commands, strings.Trim(advice.Command("remove", node, "--force"), "`"))
		}
	}
	s.Cure = runAll(s.Remedy.Commands)
	if len(s.Remedy.Commands) == 0 {
		s.Cure = fmt.Sprintf("find it with `ray list actors --filter job_id=%s --filter state=ALIVE` or "+
			"`ray list placement-groups`, and end it if nothing uses it", job.ID)
	}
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
