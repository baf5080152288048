package sim

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// The faults of the whole cluster that keep the daemon from acting, and those that keep it from removing a node.
var (
	blindingFaults = []string{rayDown, listingFails, rival}
	stickingFaults = []string{terminateFails, ownersUnknown}
)

// cure does what a finding says, as an operator would who knows nothing else.
func (w *world) cure(f Finding) {
	if len(f.Settings) > 0 {
		w.applySettings(f)
	}
	for _, command := range f.Commands {
		if err := w.runCommand(f, command); err != nil {
			w.breach(curesWork, "%s: %v, in the cure of %s", command, err, f)
		}
	}
	if !f.hasRemedy() || f.Code == "slow_boot" {
		w.followWords(f)
	}
}

func (w *world) applySettings(f Finding) {
	settings, edited := map[string]scalar{}, w.policy
	for key, value := range f.Settings {
		settings[key] = scalar(strconv.Itoa(value))
	}
	if err := apply(&edited, settings); err != nil {
		w.breach(curesWork, "%v, in the cure of %s", err, f)
		return
	}
	for _, t := range edited.Types {
		if before := w.policy.Type(t.Name); t.MinWorkers > t.MaxWorkers && before.MinWorkers <= before.MaxWorkers {
			w.breach(curesWork, "min_workers of %s is above its max_workers after the cure of %s", t.Name, f)
		}
	}
	for _, m := range w.cloud.living() {
		for _, limit := range []string{"", m.Type} {
			if limitOf(&edited, limit) < min(limitOf(&w.policy, limit), w.cloud.billed(limit)) {
				w.curing.endangered[m.unit()] = f.Code
			}
		}
	}
	w.edit(entry{Set: settings})
}

// pythonString matches a string literal, and captures it with its quotes.
const pythonString = `("(?:[^"\\]|\\.)*")`

var (
	nodeCommand = regexp.MustCompile(`^tidelog (unpin|remove) (\S+)( --force)?$`)
	oneLiner    = regexp.MustCompile(
		`^python -c 'import ray; ray\.init\("auto"(?:, namespace=` + pythonString + `)?\); ([^']*)'$`)
	killByName  = regexp.MustCompile(`^ray\.kill\(ray\.get_actor\(` + pythonString + `\)\)$`)
	killByID    = regexp.MustCompile(`KillActorViaGcsRequest\(actor_id=bytes\.fromhex\(` + pythonString + `\)`)
	removeGroup = regexp.MustCompile(`remove_placement_group\(.*\.from_hex\(` + pythonString + `\)`)
)

// captured returns the value of the first string literal that a pattern captures, or "".
func captured(pattern *regexp.Regexp, text string) string {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	value, _ := strconv.Unquote(match[1])
	return value
}

func (w *world) runCommand(f Finding, command string) error {
	if command == "tidelog resume" {
		w.operate(operation{Action: "resume"})
		return nil
	}
	if match := nodeCommand.FindStringSubmatch(command); match != nil {
		return w.commandNode(f, match[1], match[2], match[3] != "")
	}
	match := oneLiner.FindStringSubmatch(command)
	if match == nil {
		return errors.New("there is no such command")
	}
	if strings.HasSuffix(match[2], "request_resources(bundles=[])") {
		w.ray.requested = nil
		w.noteChange()
		return nil
	}
	return w.endNamed(captured(oneLiner, command), match[2])
}

func (w *world) commandNode(f Finding, verb, name string, force bool) error {
	m := w.cloud.byID[name]
	if m == nil {
		return errors.New("there is no such node")
	}
	if force {
		w.curing.endangered[m.unit()] = f.Code
	}
	w.loop.Intervene(func(state *aggregate.State) (events.Event, error) {
		switch node := state.NodeOfInstance(name); {
		case node == nil || !slices.Contains(state.Nodes(), node):
			return nil, errors.New("the node has gone")
		case verb == "unpin":
			return &events.Unpinned{Node: node.ID}, nil
		default:
			return &events.RemovalRequested{Node: node.ID, Force: force}, nil
		}
	})
	return nil
}

// endNamed ends the actor or group that some statements name.
func (w *world) endNamed(namespace, statements string) error {
	name, actor := captured(killByName, statements), captured(killByID, statements)
	group := captured(removeGroup, statements)
	for j, seen := range w.curing.seen {
		h := j.holder(w)
		named := (actor != "" && h.ID == actor) || (name != "" && h.Name == name && h.Namespace == namespace)
		if j.isGroup() {
			named = h.ID == group
		}
		// What has only just ended may still be listed.
		if !named || w.clock.now-seen > time.Minute {
			continue
		}
		if !w.isLeftover(j) {
			return fmt.Errorf("it ends %s %q of job %s, which is in use", j.Kind, j.Name, j.run.name())
		}
		w.ray.finish(func(other *job) bool { return other == j })
		return nil
	}
	return errors.New("there is no such actor or group")
}

// followWords applies a cure that has no remedy for a program. It changes only what the finding names, and only a cause
// of the kind that its code stands for, so that a wrong finding cures nothing.
func (w *world) followWords(f Finding) {
	switch f.Code {
	case "cannot_act":
		w.mend("", blindingFaults...)
	case "config_rejected":
		w.edit(entry{})
	case "node_stuck":
		w.freeStuck(f)
	case "held_by_ended_job":
		w.ray.finish(func(j *job) bool { return f.namesJob(j) && w.isLeftover(j) })
	case "held_by_objects":
		w.ray.finish(func(j *job) bool { return f.namesJob(j) && j.Kind == events.HolderObjects })
	case "work_cannot_run", "work_waits", "launch_loop":
		w.ray.finish(func(j *job) bool { return f.namesJob(j) && j.waiting > 0 && w.isHopeless(j) })
	case "over_limit":
		w.raiseLimits(f)
	case "type_fails", "type_preempted", "slow_boot":
		for _, name := range w.typesIn(f) {
			w.mendType(f.Code, name)
		}
	}
}

// isHopeless reports whether no limit and no mended fault would let the work run as it is written.
func (w *world) isHopeless(j *job) bool {
	if j.address != "" || j.HideSelector || j.owner != nil {
		return true
	}
	return !slices.ContainsFunc(w.policy.Types, func(t events.NodeType) bool {
		return promises(t, j.shown()) && w.nodesFor(j, t) > 0
	})
}

// mend ends the faults of some kinds that strike a type or, with "", the whole cluster.
func (w *world) mend(nodeType string, kinds ...string) (found bool) {
	before := len(w.faults)
	w.faults = slices.DeleteFunc(w.faults, func(f *fault) bool {
		return (f.Type == nodeType || f.Type == "") && slices.Contains(kinds, f.Kind)
	})
	return len(w.faults) < before
}

func (w *world) mendType(code, name string) {
	switch code {
	case "type_preempted":
		// The type stands for the on-demand one that the cure asks for.
		w.mend(name, preemptedAfterJoining)
		w.edit(entry{EditNodeConfig: name})
	case "slow_boot":
		// The cure says that a start hangs if a longer timeout has not helped.
		w.curing.extended[name]++
		if w.curing.extended[name] > 1 && w.mend(name, setupHangs) {
			w.edit(entry{EditCommands: name})
		}
	default:
		delete(w.cloud.stock, name)
		w.mend(name, noCapacity, unschedulable)
		for _, m := range w.cloud.living() {
			if m.Type == name && m.Problem.Class == events.ProblemCapacity {
				m.Problem = events.Problem{}
				w.cloud.boot(m)
			}
		}
		if w.mend(name, setupHangs, setupFails, slowBoot, diesAfterJoining) {
			w.edit(entry{EditNodeConfig: name})
		}
	}
}

// freeStuck mends what keeps nodes from going. The work on a broken replica is its owner's to move.
func (w *world) freeStuck(f Finding) {
	w.mend("", stickingFaults...)
	for _, m := range w.cloud.living() {
		switch {
		case !f.namesMachine(m):
		case strings.Contains(f.Cause, "replica has lost"):
			w.vacate(m)
		case strings.HasPrefix(f.Cure, "mend that step"):
			w.mend(m.Type, setupHangs, setupFails)
			w.edit(entry{EditCommands: m.Type})
		}
	}
}

// vacate ends the work on a machine, and the waiting work that then takes its place.
func (w *world) vacate(m *machine) {
	for jobs := workOn(m); len(jobs) > 0; jobs = workOn(m) {
		w.ray.finish(func(j *job) bool { return slices.Contains(jobs, j) })
	}
}

// raiseLimits makes room for the nodes that there are. A type whose limit is 0 is meant to go, so its work ends.
func (w *world) raiseLimits(f Finding) {
	settings := map[string]scalar{"max_workers": scalar(strconv.Itoa(max(w.policy.MaxWorkers, w.cloud.billed(""))))}
	for _, name := range w.typesIn(f) {
		if limit := limitOf(&w.policy, name); limit > 0 {
			settings["node_types."+name+".max_workers"] = scalar(strconv.Itoa(max(limit, w.cloud.billed(name))))
		}
	}
	for _, m := range w.cloud.living() {
		m.Delisted = m.Delisted && !f.namesMachine(m)
		if f.namesMachine(m) && limitOf(&w.policy, m.Type) == 0 {
			w.vacate(m)
		}
	}
	w.edit(entry{Set: settings})
}
