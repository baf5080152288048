package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

func (r *reading) readRequest(t money.Tag, nodes []*aggregate.Node) {
	s := r.add(t, sign{
		Summary: fmt.Sprintf("request_resources keeps %s idle", some(nodes)),
		Cure:    "if nothing needs it, run " + quoted(advice.ClearRequest),
		Lesson:  "have the job call request_resources(bundles=[]) before it exits",
		Remedy:  Remedy{Commands: []string{advice.ClearRequest}},
		Lasted:  r.kept(nodes), Patience: 30 * time.Minute,
	}, nodes...)
	if slices.ContainsFunc(nodes, func(n *aggregate.Node) bool { return n.Life.Total.Accelerators() > 0 }) {
		s.Summary += ", with accelerators"
		s.Patience = 10 * time.Minute
	}
	var asked []string
	var made aggregate.Moment
	var changed events.Seq
	bySeq := func(a, b aggregate.Moment) int { return cmp.Compare(a.Seq, b.Seq) }
	echoed := false
	for _, waiting := range r.Demands() {
		echoed = echoed || waiting.Verdict.Echo
		if waiting.Demand.Kind == events.DemandRequest && waiting.Verdict.Reason != events.WaitRayDataEcho {
			asked = append(asked, fmt.Sprintf("%d x %s", waiting.Demand.Count, waiting.Demand.Shape))
			// Each call replaces the whole request, but the state dates only a new shape and a lower count.
			made = slices.MaxFunc([]aggregate.Moment{made, waiting.Since, waiting.Moved}, bySeq)
			changed = max(changed, waiting.ChangedSeq)
		}
	}
	when := "at " + words.Clock(made.Wall())
	if changed > made.Seq {
		when += " and raised since"
	}
	s.Cause = fmt.Sprintf("request_resources for %s, made %s, lasts until it is cleared, even after its job",
		words.Some(asked, 3), when)
	if r.Policy().RequestExpiry == nil {
		s.Lesson += "; or set request_expiry_s, which drops a request once no driver runs"
	}
	if echoed {
		s.Cause = fmt.Sprintf("a Ray Data job renews its request for %s, made %s, for as long as it runs",
			words.Some(asked, 3), when)
		s.Lesson = "give the job resource_limits, in the execution_options of its DataContext"
		s.Cure = s.Lesson + "; if it has ended, run " + quoted(advice.ClearRequest)
	}
	s.cite(made)
}

func (r *reading) readObjects(t money.Tag, nodes []*aggregate.Node) {
	holders := holdersOn(nodes)
	r.add(t, sign{
		Summary: fmt.Sprintf("objects alone keep %s", some(nodes)), Cause: r.describe(holders),
		Cure: "drop the references, or copy the values to the head with ray.put(ray.get(ref)) in the driver",
		Jobs: r.jobsOf(holders), Patience: 30 * time.Minute,
	}, nodes...)
}

// shortTimeout is the idle timeout to advise in place of a long one.
const shortTimeout = 10 * time.Minute

const resetsCure = "stop the periodic task or health check that touches every node, or keep it on the head with " +
	`resources={"node:__internal_head__": 0.001}`

func (r *reading) readResets(t money.Tag, nodes []*aggregate.Node) {
	node := slices.MaxFunc(nodes, func(a, b *aggregate.Node) int { return cmp.Compare(a.IdleResets, b.IdleResets) })
	timeout := r.Policy().IdleTimeoutOf(r.Policy().Type(node.Type))
	r.add(t, sign{
		Summary: fmt.Sprintf("Ray's idle clock keeps restarting on %s, where no work is seen", some(nodes)),
		Cause: fmt.Sprintf("something too short to be seen runs there more often than the idle timeout of %s",
			words.Span(timeout)),
		Cure: resetsCure, CauseKey: idleClockResets, Lasted: r.kept(nodes), Patience: max(10*time.Minute, 2*timeout),
	}, nodes...).Evidence = []events.Seq{node.HeartbeatSeq}
}

func (r *reading) readLongTimeout(t money.Tag, nodes []*aggregate.Node) {
	timeout := r.Policy().IdleTimeoutOf(r.Policy().Type(t.Subject))
	s := sign{
		Summary: fmt.Sprintf("%s of type %s sat idle for over %s", some(nodes), t.Subject, words.Span(longIdle)),
		Cause:   "its idle timeout is " + words.Span(timeout), Lasted: r.kept(nodes), Patience: longIdle,
	}
	s.Cure, s.Remedy = r.edit(advice.Settings{advice.OfType(t.Subject, "idle_timeout_s"): int(shortTimeout.Seconds())})
	r.add(t, s, nodes...)
}

// readUnremoved is for the nodes that tidelog would have removed under --observe.
func (r *reading) readUnremoved(t money.Tag, nodes []*aggregate.Node) {
	if r.signs[tag(autoscalerDied, "")] != nil {
		return
	}
	r.add(t, sign{
		Code: idleTooLong, Summary: fmt.Sprintf("tidelog would have removed %s", some(nodes)),
		Cause:  "the cluster's own autoscaler keeps what nothing uses or needs",
		Cure:   "compare its idle_timeout_minutes and min_workers with the config that tidelog has, or read its log",
		Lasted: r.kept(nodes), Patience: 15 * time.Minute,
	}, nodes...)
}

func (r *reading) readPin(t money.Tag, nodes []*aggregate.Node) {
	node := nodes[0]
	if node.Pin == nil {
		return
	}
	command := advice.Command("unpin", node)
	s := r.add(t, sign{
		Summary: fmt.Sprintf("only its pin keeps %s, which runs nothing", node.Name()),
		Cause:   advice.By("it was pinned at "+words.Clock(node.Pin.Since.Wall()), node.Pin.By),
		Cure:    "run " + command, Remedy: Remedy{Commands: []string{strings.Trim(command, "`")}},
		Lesson: "give a pin an end, as in `tidelog pin NODE --for 2h`", CauseKey: fmt.Sprint(node.Pin.By),
		Lasted: min(r.age(node.Pin.Since), r.Now().Time-node.LastUsed()), Patience: time.Hour,
	}, node)
	if !node.Alive {
		s.Lasted = min(r.age(node.Pin.Since), r.age(cmp.Or(node.Lost, node.Created)))
	}
	s.cite(node.Pin.Since)
}

// briefWork finds the nodes that short work keeps: each time it ends, the idle timeout begins again.
func (f *finder) briefWork() {
	const timeouts, idlerBy = 3, 20
	found := f.blank(idleClockResets)
	var period time.Duration
	settings := advice.Settings{}
	for _, id := range f.ledger.IDs() {
		account := f.ledger.Nodes[id]
		var idle money.Spell
		var other time.Duration
		for _, spell := range account.Spells {
			switch {
			case spell.Standing.Reason == events.KeepBusy.String():
				other += spell.Length
			case spell.Standing.Reason == events.KeepIdleTimeoutNotReached.String() && spell.Standing.Tag.Code == "":
				idle.Length, idle.Times, idle.Last = idle.Length+spell.Length, idle.Times+spell.Times, spell.Last
			}
		}
		timeout := f.state.Policy().IdleTimeoutOf(f.state.Policy().Type(account.Type))
		lasting := idle.Length >= max(longIdle, timeouts*timeout) && idle.Times >= timeouts
		if !lasting || idle.Length < idlerBy*other || other == 0 {
			continue
		}
		period = idle.Length / time.Duration(idle.Times)
		if period > 2*shortTimeout {
			settings[advice.OfType(account.Type, "idle_timeout_s")] = int(shortTimeout.Seconds())
		}
		node := f.state.Node(id)
		found.Open = found.Open || (node != nil && account.Ended.IsZero() && f.age(node.ReasonSince) < longIdle)
		f.charge(found, id)
		found.stretch(account.Began.Wall(), cmp.Or(account.Ended, f.state.Now()).Wall())
		found.Evidence = []events.Seq{idle.Last}
	}
	if len(found.ids) == 0 {
		return
	}
	found.Summary = fmt.Sprintf("brief work keeps %s idle nearly all the time", words.Count(len(found.ids), "node"))
	found.Cause = fmt.Sprintf("something runs there about every %s, and restarts the idle clock", words.Span(period))
	found.Cure, found.causeKey = resetsCure, idleClockResets
	if len(settings) > 0 {
		found.Cure, found.Remedy.Settings = settings.In(f.state.Policy()), settings
	}
	f.found = append(f.found, found)
}
