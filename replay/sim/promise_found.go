package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Finding is what a run needs to know of an open finding.
type Finding struct {
	Code, Summary, Cause, Cure string
	// Advisory says that it needs no person.
	Advisory          bool
	Nodes, Jobs, Apps []string
	// Settings and Commands are its remedy.
	Settings map[string]int
	Commands []string
}

func (f Finding) namesMachine(m *machine) bool { return slices.Contains(f.Nodes, m.ID) }

func (f Finding) namesJob(j *job) bool {
	if j.App != "" {
		return slices.Contains(f.Apps, j.App)
	}
	return slices.Contains(f.Jobs, j.run.name())
}

func (f Finding) hasRemedy() bool { return len(f.Settings)+len(f.Commands) > 0 }

func (f Finding) String() string {
	return fmt.Sprintf("%s (%s; cause: %s; cure: %s; nodes %v, jobs %v)",
		f.Code, f.Summary, f.Cause, f.Cure, f.Nodes, slices.Concat(f.Jobs, f.Apps))
}

const (
	// patrolEvery is the pause between two looks at the world, and askEvery that between two at the findings.
	patrolEvery, askEvery = 15 * time.Second, 10 * time.Minute
	// mostRounds is how often the operator may have to apply cures.
	mostRounds = 10
	// longestCuring bounds a run in which troubles come and go, and none lasts.
	longestCuring = 24 * time.Hour
)

// curing is the part of a neglected run that follows its story.
type curing struct {
	lookout
	// acted is when the operator last changed anything, and asked when the findings were last read.
	acted, asked time.Duration
	rounds       int
	// applied has when each cure of a finding that is still open was applied.
	applied map[string]time.Duration
	// extended counts, by type, the cures that gave its nodes longer to start.
	extended map[string]int
	// endangered has the nodes and replicas that a cure may end, with its finding's code.
	endangered map[string]string
	withdrawn  bool
}

func (w *world) beginCuring() {
	if w.options.Findings == nil {
		w.fail("a neglected run needs Options.Findings")
		w.end()
		return
	}
	w.faults = slices.DeleteFunc(w.faults, func(f *fault) bool { return !f.lasts })
	w.curing = &curing{
		lookout: lookout{seen: map[*job]time.Duration{}, uses: map[*machine]*use{}, vain: map[string][]*machine{}},
		acted:   w.clock.now, asked: w.clock.now, extended: map[string]int{}, endangered: map[string]string{},
	}
	w.patrol()
}

func (w *world) patrol() {
	done := w.loop != nil && w.attend()
	if w.clock.now > longestCuring {
		w.breach(troubleIsFound, "the cluster has not come to rest")
	}
	if done || w.watch.failed[troubleIsFound]+w.watch.failed[curesWork] > 0 {
		w.end()
		return
	}
	w.clock.after(patrolEvery, w.patrol)
}

// attend reads the findings when a trouble has lasted, or some time after the operator acted. It reports whether the
// run is over.
func (w *world) attend() (done bool) {
	c, now := w.curing, w.clock.now
	troubles := w.troubles(&c.lookout)
	// A cure may uncover another cause, whose finding then needs its own time to appear.
	lasting := slices.DeleteFunc(slices.Clone(troubles), func(t trouble) bool {
		return now-max(t.since, c.acted) <= t.allowed+margin
	})
	expectsNews := len(lasting) > 0 || len(troubles) == 0 || len(c.applied) > 0
	if !expectsNews || (now-c.asked < askEvery && (len(lasting) == 0 || now-c.asked < time.Minute)) {
		return false
	}
	c.asked = now
	open, err := w.options.Findings(w.result.Log)
	if err != nil {
		w.fail("the log cannot be asked: %v", err)
		return true
	}
	w.checkNamed(lasting, open)
	w.checkDistinct(open)
	pressing := slices.DeleteFunc(open, func(f Finding) bool {
		return f.Advisory && !slices.ContainsFunc(lasting, func(t trouble) bool { return t.isNamedBy(f) })
	})
	switch settled := len(troubles)+len(pressing) == 0; {
	case c.withdrawn:
		w.checkNoneStays(pressing)
		return settled
	case settled || w.scenario.ending == whenWithdrawn:
		w.withdrawNeglect()
	default:
		w.applyCures(pressing)
	}
	return false
}

// checkNamed requires a finding for each lasting trouble. As many idle nodes of a type as min_workers keeps need none.
func (w *world) checkNamed(lasting []trouble, open []Finding) {
	unnamed := map[string]int{}
	for _, t := range lasting {
		if slices.ContainsFunc(open, t.isNamedBy) {
			continue
		}
		if t.spare > 0 {
			unnamed[t.machines[0].Type]++
			if unnamed[t.machines[0].Type] <= t.spare {
				continue
			}
		}
		w.breach(troubleIsFound, "%s %s, and no open finding names it: %v",
			t.what, (w.clock.now - t.since).Truncate(time.Second), open)
	}
}

// checkDistinct takes two findings with one remedy to have one cause.
func (w *world) checkDistinct(open []Finding) {
	for i, f := range open {
		twin := slices.IndexFunc(open[:i], func(other Finding) bool {
			return maps.Equal(f.Settings, other.Settings) && slices.Equal(f.Commands, other.Commands)
		})
		if f.hasRemedy() && twin >= 0 {
			w.breach(troubleIsFound, "one cause has two findings: %s and %s", open[twin], f)
		}
	}
}

// closing is how long a finding may outlast its cause. A type's failures count until it is tried again, or until two
// back-offs or start timeouts have passed.
func (w *world) closing(f Finding) time.Duration {
	allowed := 2*max(w.policy.BackoffMax, w.longestStartTimeout()) + w.longestClearing() + margin
	if f.Code == "type_preempted" || f.Code == "launch_loop" {
		// These are found from a series of nodes, and only time shows that the series has ended.
		allowed += time.Hour
	}
	return allowed
}

func (w *world) checkNoneStays(pressing []Finding) {
	for _, f := range pressing {
		if passed := w.clock.now - w.curing.acted; passed > w.closing(f) {
			w.breach(troubleIsFound, "%s after all was withdrawn, this is still open: %s", passed, f)
		}
	}
}

// applyCures applies each cure once. Its finding must then close, or go on to another cure.
func (w *world) applyCures(pressing []Finding) {
	c, applied := w.curing, map[string]time.Duration{}
	var fresh []Finding
	for _, f := range pressing {
		key := fmt.Sprint(f.Code, f.Cure, f.Settings, f.Commands)
		if !f.hasRemedy() {
			key += fmt.Sprint(w.typesIn(f), f.Jobs, f.Apps)
		}
		if f.Code == "node_stuck" {
			key += fmt.Sprint(f.Nodes)
		}
		at, known := c.applied[key]
		if !known {
			at, fresh = w.clock.now, append(fresh, f)
		}
		applied[key] = at
		if w.clock.now-at > w.closing(f) {
			w.breach(curesWork, "%s after its cure, this is still open: %s", w.clock.now-at, f)
		}
	}
	c.applied = applied
	if len(fresh) == 0 {
		return
	}
	c.acted, c.rounds = w.clock.now, c.rounds+1
	clear(c.vain)
	if c.rounds > mostRounds {
		w.breach(curesWork, "after %d rounds of cures there is yet another: %s", mostRounds, fresh[0])
	}
	// The first finding's cure is applied last, so that it wins. It is the one that an operator reads.
	for _, f := range slices.Backward(fresh) {
		w.result.Cures = append(w.result.Cures, f.Code)
		w.result.Trace = append(w.result.Trace, fmt.Sprintf("%d cure %s", int(w.clock.now.Seconds()), f))
		w.cure(f)
	}
}

// typesIn returns the node types that a finding mentions, or has a node of.
func (w *world) typesIn(f Finding) (names []string) {
	for _, t := range w.policy.Types {
		ofType := func(id string) bool { return w.cloud.byID[id] != nil && w.cloud.byID[id].Type == t.Name }
		if strings.Contains(f.Summary, t.Name) || slices.ContainsFunc(f.Nodes, ofType) {
			names = append(names, t.Name)
		}
	}
	return names
}

// withdrawNeglect ends all work, requests, pins, pauses and faults.
func (w *world) withdrawNeglect() {
	w.faults = nil
	clear(w.cloud.stock)
	for _, m := range w.cloud.living() {
		if w.leftAlone(m) {
			w.cloud.end(m)
		}
	}
	w.edit(entry{})
	w.withdrawAll()
	clear(w.curing.vain)
	w.curing.withdrawn, w.curing.acted, w.curing.applied = true, w.clock.now, nil
}

// checkCureIsSafe is called just before a call ends the raylet of a machine.
func (w *world) checkCureIsSafe(m *machine) {
	if w.curing == nil || w.curing.endangered[m.unit()] == "" {
		return
	}
	for _, j := range workOn(m) {
		if !w.isLeftover(j) {
			w.breach(curesWork, "the cure of %s ended %s, which had %s %q of job %s",
				w.curing.endangered[m.unit()], m.ID, j.Kind, j.Name, j.run.name())
			return
		}
	}
}
