package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// A Recording is a stretch of a log as a scenario, with what that stretch shows of the work.
type Recording struct {
	// Length leaves out the time in which no daemon ran, as the scenario does.
	Length time.Duration
	// Tasks counts the tasks, actors and placement groups that began in it.
	Tasks int
	// Queued has the shapes that waited and then ran, those that waited longest first.
	Queued []Queued
	// Peaks has the most workers that were up at once, for each type that had any.
	Peaks map[string]int
	// Policies are the configs in order, as they were written, with the prices that were looked up.
	Policies []events.Policy
	// Watched says that another autoscaler sized the cluster for some of the time.
	Watched bool
	// Started says that the log shows how long some node took to start. Otherwise a minute is assumed.
	Started bool
	// CannotClose is why its Ray cannot resize a node, or "".
	CannotClose string
	// Scarce has the types that the provider was short of for a noticeable part of the time.
	Scarce []string
	// LongTail says that a few of some alike tasks ran far longer than the rest, and that it does not show which.
	LongTail bool

	scenario Scenario
	// stories are the scenario's, one for each way to match the ends of alike tasks.
	stories [][]entry
	fixed   []events.NodeType
	// inOrder says that it is of a simulated Ray that preferred its oldest nodes.
	inOrder bool
	// sawClosed says that some node was closed.
	sawClosed bool
}

// Queued is a shape of task or actor that had to wait.
type Queued struct {
	Resources events.Resources
	// Waited adds up the waits of all copies, and Usual is the median of how many waited together.
	Waited time.Duration
	Usual  int
}

// Draws is how many trials are averaged for a final estimate, as Ray places work partly by chance.
const Draws = 4

// Recorded returns the nodes, boot times, config edits, shortages of capacity and work that some commits show. It
// starts from the nodes and the work that stood at the first. Other faults, pins and pauses are left out.
//
// A log has amounts in use, counts of waiting work and lists of holders, but no tasks, so these are inferred in steps:
//
// 1. Read the amounts, queues and holders over time into a tape (recorded_log.go, recorded_machines.go).
// 2. Cut each node's use into tasks, matched to its holders (recorded_use.go).
// 3. Date their submissions from the queue of their shape, served in order (recorded_queues.go).
// 4. Tell SPREAD from Ray's default by where they landed (recorded_placement.go).
// 5. Guess which of several alike tasks ended when (recorded_lengths.go), and write the story (recorded_story.go).
func Recorded(ctx context.Context, source events.Source, from, to events.Seq) (*Recording, error) {
	t := newTape()
	position, err := replay.Scan(ctx, source, replay.ScanOptions{From: from, To: to, Visit: t.visit})
	if err != nil {
		return nil, err
	}
	t.sortNodes(position.State)
	r := &Recording{
		Length: t.now, Peaks: t.peaks, Watched: t.watched, Started: len(t.boots) > 0, fixed: t.fixed,
		scenario: Scenario{name: "recorded", start: t.origin.Wall(), kinds: t.kinds, pooledGPUs: true},
	}
	r.Policies = t.policies(position.State)
	r.CannotClose = t.cannotClose(position.State.Cluster())
	r.Scarce, r.sawClosed = t.scarceTypes(t.now), t.sawClosed
	t.numberPlaces(r.Policies[0])
	pieces := t.joinQueues(t.cutIntoPieces())
	placement := t.inferSpread(pieces)
	r.Queued = t.queued()
	r.inOrder = r.Policies[0].Provider == Provider && position.State.Cluster().Session == orderedSession

	end := entry{At: span(t.now), Expect: &expectation{Problems: &bound{}}}
	for open := true; open && len(r.stories) < Draws; {
		var submissions []entry
		guessed := rematchEnds(pieces, len(r.stories))
		open, r.LongTail = len(guessed) > 0, r.LongTail || hasLongTail(guessed)
		submissions, r.Tasks = t.submissions(pieces, placement)
		story := slices.Concat(t.story, t.shortageEntries(), submissions, []entry{end})
		slices.SortStableFunc(story, func(a, b entry) int { return cmp.Compare(a.At, b.At) })
		r.stories = append(r.stories, story)
	}
	r.scenario.policy, r.scenario.story = r.Policies[0], r.stories[0]
	r.scenario.slowPolls()
	return r, ctx.Err()
}

// slowPolls makes a scenario poll Ray seldom, which saves most of the time of a trial. Each launch then comes a
// little later than the log's did, so nodes boot that much faster.
func (s *Scenario) slowPolls() {
	const daemons, shortest = 100 * time.Millisecond, 2 * time.Second
	toLaunch := func(interval time.Duration) time.Duration {
		return interval/2 + (s.policy.SettleWindow+interval-1)/interval*interval
	}
	s.pace()
	logged := daemons
	if s.policy.Provider == Provider {
		logged = s.rayInterval
	}
	s.rayInterval = max(s.rayInterval, shortest)
	for name, kind := range s.kinds {
		kind.boot = max(0, kind.boot+toLaunch(logged)-toLaunch(s.rayInterval))
		s.kinds[name] = kind
	}
}

func (t *tape) cannotClose(cluster *aggregate.Cluster) string {
	if cluster.CannotResize == "" && !t.sawClosed && cluster.RayVersion.Before(events.FirstResizingRay) {
		return fmt.Sprintf("Ray %s cannot resize a node", cluster.RayVersion)
	}
	return cluster.CannotResize
}

// A Trial is how the workers and the work of a recording fared under some policies.
type Trial struct {
	// Hours and Cost are by type. A type without a price costs nothing.
	Hours, Cost   map[string]float64
	UnpricedHours float64
	// Waited adds up the waits of all work, in seconds.
	Waited float64
	// Killed counts the tasks that lost their node, and Stuck the demands that had long got nowhere at the end.
	Killed, Stuck int
}

// Try plays the recording with each of its policies changed. Ray places work partly by chance, and each draw, from 0
// up, has other luck and another guess at which tasks were the long ones. progress is as in [Options].
//
// Work is submitted at its logged times, although a driver that waits for one task before it submits the next would be
// delayed by a slower start. A task takes as long on any node, so cold caches and image pulls are not counted. Nodes
// that are idle at the start begin their timeout anew.
func (r *Recording) Try(
	ctx context.Context, change func(events.Policy) events.Policy, draw int, progress func(done, total uint64),
) (Trial, error) {
	told := r.scenario
	told.story = r.stories[draw%len(r.stories)]
	scenario := told.With(func(policy events.Policy) events.Policy {
		policy = change(policy)
		policy.Consolidate = policy.Consolidate && r.CannotClose == ""
		return withFixed(policy, r.fixed)
	})
	if !r.inOrder {
		// Avoid the small seeds of scenario files, so that an estimate never repeats the run that made the log.
		scenario.seed = 1<<32 + uint64(draw)
	}
	var trial Trial
	// The story's one expectation asks this at its end.
	countStuck := func(_ *Log, end *aggregate.State) (Answers, error) {
		for _, waiting := range end.Demands() {
			still := end.Now().Since(cmp.Or(waiting.Moved, waiting.Since))
			if waiting.Demand.Kind != events.DemandRequest && still > end.Policy().StartTimeout {
				trial.Stuck++
			}
		}
		return Answers{}, nil
	}
	result, err := Run(ctx, scenario, Options{Hurry: true, Ask: countStuck, Progress: progress, unjudged: true})
	if err != nil {
		return Trial{}, err
	}
	outcome, last := result.Outcome, change(r.Policies[len(r.Policies)-1])
	trial.Hours, trial.Cost, trial.Waited, trial.Killed = outcome.Hours, outcome.Cost, outcome.TotalWait, result.Killed
	for _, t := range r.fixed {
		delete(trial.Hours, t.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(trial.Hours)) {
		if t := last.Type(name); trial.Cost[name] == 0 && (t == nil || !t.Priced()) {
			trial.UnpricedHours += trial.Hours[name]
		}
	}
	return trial, nil
}

// Reopens reports whether a change switches off a consolidation that closed nodes. The log cannot show where work
// would have gone with those open.
func (r *Recording) Reopens(change func(events.Policy) events.Policy) bool {
	return r.sawClosed && slices.ContainsFunc(r.Policies, func(policy events.Policy) bool {
		changed := change(policy)
		return policy.Consolidate && !changed.Consolidate || everConsolidates(policy) && !everConsolidates(changed)
	})
}

func everConsolidates(policy events.Policy) bool {
	for i := range policy.Schedules {
		if policy.During([]int{i}).Consolidate {
			return true
		}
	}
	return policy.Consolidate
}

// Varies reports whether the draws of a trial differ.
func (r *Recording) Varies() bool { return !r.inOrder || len(r.stories) > 1 }

// With returns the scenario with each of its policies changed.
func (s *Scenario) With(change func(events.Policy) events.Policy) *Scenario {
	changed := *s
	changed.policy, changed.story = change(s.policy), slices.Clone(s.story)
	for i, c := range changed.story {
		if c.policy != nil {
			changed.story[i].policy = new(change(*c.policy))
		}
	}
	return &changed
}
