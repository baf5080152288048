package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// How long each trouble may last without a finding, apart from the margin.
const (
	leftoverFoundAfter = 5 * time.Minute
	waitFoundAfter     = 15 * time.Minute
	idleFoundAfter     = 30 * time.Minute
	// intendedFoundAfter is for what someone has asked for: a pin, a pause, a long idle timeout, a full group.
	intendedFoundAfter = time.Hour
	// vainRounds is how many launches in vain, one after the other, are no longer chance.
	vainRounds = 4
)

// A trouble is unserved work or idle spend, as the world knows it. No verdict of the daemon goes into it.
type trouble struct {
	what  string
	since time.Duration
	// allowed is how long it may last before a finding must name its job or one of its machines.
	allowed  time.Duration
	job      *job
	machines []*machine
	// spare is, for idle machines, how many units of their type min_workers may keep idle.
	spare int
}

func (t trouble) isNamedBy(f Finding) bool {
	switch {
	case f.Code == "cannot_act":
		// It is about the whole cluster, whose work and nodes the daemon may be unable to see.
		return true
	case t.job != nil:
		return f.namesJob(t.job)
	}
	return slices.ContainsFunc(t.machines, f.namesMachine)
}

// A lookout remembers since when each job has waited, and each machine been of no use.
type lookout struct {
	// seen has when each job last ran or waited.
	seen  map[*job]time.Duration
	waits map[*job]wait
	uses  map[*machine]*use
	// vain has, by type, the latest run of machines that ended without having been of use.
	vain map[string][]*machine
}

// A wait is since when a number of copies have waited.
type wait struct {
	copies int
	since  time.Duration
}

type use struct {
	// last is when the machine was last of use, and onlyLeftovers since when they alone are on it, or 0.
	last, onlyLeftovers time.Duration
	ever, ended         bool
}

// isLeftover reports whether the work has outlived its job without being meant to.
func (w *world) isLeftover(j *job) bool { return j.App == "" && j.run.row(w).Ended }

// workOn returns the work that would end with a machine.
func workOn(m *machine) (jobs []*job) {
	if !m.alive() {
		return nil
	}
	for _, t := range m.life.tasks {
		jobs = append(jobs, t.job)
	}
	return append(jobs, slices.DeleteFunc(slices.Clone(m.life.left), func(j *job) bool { return !j.lives() })...)
}

func (w *world) isOfUse(m *machine) bool {
	useful := func(j *job) bool { return !w.isLeftover(j) && j.Kind != events.HolderObjects }
	ownsObjects := m.alive() && m.life.owns()
	return m.alive() && !m.life.doomed && (ownsObjects || slices.ContainsFunc(workOn(m), useful))
}

func (w *world) troubles(l *lookout) []trouble {
	w.noteUses(l)
	all := w.unservedWork(l)
	for _, t := range w.policy.Types {
		all = append(all, w.idleMachines(l, t)...)
		all = append(all, w.launchesInVain(l, t)...)
	}
	return all
}

func (w *world) unservedWork(l *lookout) (all []trouble) {
	waits := map[*job]wait{}
	for _, j := range w.ray.jobs {
		l.seen[j] = w.clock.now
		if j.waiting == 0 || j.isNeverDemand() {
			continue
		}
		current, known := l.waits[j]
		if !known || current.copies != j.waiting {
			current = wait{copies: j.waiting, since: w.clock.now}
		}
		for _, t := range j.running {
			current.since = max(current.since, t.began)
		}
		waits[j] = current
		allowed := waitFoundAfter + w.longestStartTimeout()
		if j.isInsideGroup() {
			allowed = intendedFoundAfter
		}
		all = append(all, trouble{
			what:  fmt.Sprintf("%s %q %s of job %s has waited", j.Kind, j.Name, j.needs, j.run.name()),
			since: current.since, allowed: allowed, job: j,
		})
	}
	l.waits = waits
	return all
}

func (run *rayJob) name() string { return cmp.Or(run.submission, run.id) }

func (j *job) isInsideGroup() bool { return j.Resources.Get(inGroup) > 0 }

func (w *world) longestStartTimeout() (longest time.Duration) {
	for _, t := range w.policy.Types {
		longest = max(longest, w.startTimeout(t.Name))
	}
	return longest
}

func (w *world) noteUses(l *lookout) {
	for _, m := range w.cloud.machines {
		if l.uses[m] == nil {
			l.uses[m] = &use{last: w.clock.now, ever: m.born < w.scenario.length()}
		}
		u, jobs := l.uses[m], workOn(m)
		switch {
		case w.isOfUse(m):
			u.last, u.ever = w.clock.now, true
		case m.alive() && !m.life.doomed && (len(jobs) > 0 || m.life.idleSince > m.life.born):
			// It has run something, if only between two looks.
			u.ever = true
		case m.gone() && !u.ended && !u.ever:
			l.vain[m.Type] = append(l.vain[m.Type], m)
		}
		u.ended = m.gone()
		if len(jobs) == 0 || slices.ContainsFunc(jobs, func(j *job) bool { return !w.isLeftover(j) }) {
			u.onlyLeftovers = 0
		} else {
			u.onlyLeftovers = cmp.Or(u.onlyLeftovers, w.clock.now)
		}
	}
}

// idleMachines has a trouble for each node or replica of a type that is of no use, unless min_workers covers them all.
func (w *world) idleMachines(l *lookout, t events.NodeType) (all []trouble) {
	var units [][]*machine
	for _, m := range w.cloud.living() {
		at := slices.IndexFunc(units, func(hosts []*machine) bool { return hosts[0].unit() == m.unit() })
		switch {
		case m.Type != t.Name:
		case at < 0:
			units = append(units, []*machine{m})
		default:
			units[at] = append(units[at], m)
		}
	}
	hosts := w.cloud.hosts(t.Name)
	spare := roundUp(t.MinWorkers, hosts) / hosts
	for _, unit := range units {
		if !slices.ContainsFunc(unit, w.isOfUse) {
			idle := w.idleUnit(l, unit)
			idle.spare = spare
			all = append(all, idle)
		}
	}
	if len(all) <= spare {
		return nil
	}
	return all
}

func (w *world) idleUnit(l *lookout, unit []*machine) trouble {
	first := unit[0]
	idle := trouble{what: first.ID + " of " + first.Type + " has been of no use for", machines: unit}
	idle.allowed = max(idleFoundAfter, w.startTimeout(first.Type))
	timeout := w.policy.IdleTimeoutOf(w.policy.Type(first.Type))
	held := w.mayHold(w.watch.interventions.removals) || slices.ContainsFunc(unit, w.mayBePinned)
	if timeout > idleFoundAfter || held {
		idle.allowed = max(idle.allowed, intendedFoundAfter)
	}
	for _, m := range unit {
		idle.since = max(idle.since, l.uses[m].last)
		if m.life != nil {
			idle.since = max(idle.since, m.life.idleSince)
		}
	}
	for _, m := range unit {
		if since := l.uses[m].onlyLeftovers; since > 0 {
			idle.since, idle.allowed = max(idle.since, since), leftoverFoundAfter
		}
	}
	return idle
}

// launchesInVain has a trouble if machines of a type keep coming and going without running anything that lasts.
func (w *world) launchesInVain(l *lookout, t events.NodeType) []trouble {
	vain := l.vain[t.Name]
	if len(vain) == 0 {
		return nil
	}
	if w.clock.now-vain[len(vain)-1].died > w.policy.BackoffMax+w.startTimeout(t.Name)+margin {
		delete(l.vain, t.Name)
		return nil
	}
	rounds, ended := 0, time.Duration(0)
	for _, m := range vain {
		if m.born >= ended {
			rounds, ended = rounds+1, m.died
		}
	}
	// The last must be new, as a finding may close as soon as the launches stop.
	if rounds < vainRounds || w.clock.now-ended > time.Minute {
		return nil
	}
	return []trouble{{
		what:  fmt.Sprintf("%d machines of %s have come and gone in vain, for", len(vain), t.Name),
		since: vain[0].born, allowed: waitFoundAfter, machines: vain,
	}}
}
