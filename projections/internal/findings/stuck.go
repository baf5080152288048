package findings

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

func (r *reading) readOverLimit(t money.Tag, nodes []*aggregate.Node) {
	node, holders := nodes[0], holdersOn(nodes)
	s := sign{
		Summary: fmt.Sprintf("%s is due to go (%s), and stays while it is in use", node.Name(), node.Verdict.Wanted),
		Cause:   words.Join(": ", "a limit ends no work", r.describe(holders)),
		Jobs:    r.jobsOf(holders), Lasted: r.age(node.WantedSince),
		Cure: "end that work, or raise the limit again; over_limit_grace_s would set a deadline, and kill what is left",
	}
	if work.Serves(holders) {
		s.Cure = "raise the limit again, or give the Serve application fewer replicas"
	}
	schedule := advice.Scheduler(r.Policy(), "max_workers", advice.OfType(node.Type, "max_workers"))
	if t.Subject == overdueEnd {
		s.wordOverdue(node, r.describe(holders))
	} else if schedule != nil {
		s.Cause += fmt.Sprintf("; the schedule %s changes that limit", schedule)
		s.Advisory = node.Verdict.Wanted != events.RemovedDelisted && r.Cluster().Configured.Seq < node.WantedSince.Seq
	}
	if len(nodes) > 1 {
		s.Summary += fmt.Sprintf(", with %d more", len(nodes)-1)
	}
	if due := node.Verdict.Due; due != 0 && r.Policy().OverLimitGrace != nil {
		raise := "raise the limit again"
		if t.Subject == overdueEnd {
			raise = "raise the limit"
		}
		s.Cure = raise + ", or it is evicted at " + words.Clock(r.Now().Wall().Add(due-r.Now().Time))
	}
	r.add(t, s, nodes...).cite(node.WantedSince)
}

// overdueEnd is the subject of over_limit for a node that has outlasted its announced end.
const overdueEnd = "overdue"

func (s *sign) wordOverdue(node *aggregate.Node, holders string) {
	what := "its end was announced"
	if node.Interruption.Notice == events.NoticeDrain {
		what = "someone else drained it in Ray"
	}
	s.Cause = words.Join(": ", what+" and it was replaced, but it has not ended, so both count", holders)
	s.Cure = "end or move that work, or end the machine; over_limit_grace_s would set a deadline, and kill what is left"
}

func (r *reading) readStuck(t money.Tag, nodes []*aggregate.Node) {
	node := nodes[0]
	s := sign{Lasted: r.kept(nodes), Lesson: "it is over; `tidelog timeline` of the node tells how it ended"}
	force := advice.Command("remove", node, "--force")
	switch {
	case t.Subject == stuckClosed || t.Subject == stuckOpen:
		s.wordStuckResize(t.Subject, nodes)
	case t.Subject == events.KeepTerminationFailing.String():
		s.Summary, s.Cause = some(nodes)+" cannot be terminated", node.Removal.Problem.Error()
		s.Cure = cmp.Or(node.Removal.Problem.Fix, "mend that") +
			", and tidelog's next try succeeds; or end the instance at the provider"
	case t.Subject == events.KeepUnclearRaylet.String():
		s.Summary = some(nodes) + " should go, but may be running another node's work"
		s.Cause, s.Cure = "its provider's addresses do not tell which raylet is whose", advice.NameTheInstance
	case t.Subject == events.KeepLivenessOff.String():
		s.Summary, s.Cause = "Ray has lost "+some(nodes)+", still on the bill", "worker_liveness_check is off"
		s.Cure, s.Patience = "start Ray on it again, or run "+force, 30*time.Minute
		s.Remedy.Commands = forceAll(nodes)
	case t.Subject == string(events.RemovedReplicaBroken):
		s.Summary, s.Cause = "work keeps "+some(nodes)+" that should go", "its replica has lost another host"
		s.Cure = "end its work, and the replica is replaced; " + force + " kills the work"
		if work.Serves(holdersOn(nodes)) {
			s.Cure = "have Serve start that replica anew, as by deploying it again; its hosts are then replaced"
		}
	case t.Subject == events.KeepRecovering.String():
		// Beside the wrong Ray, a node only seems lost.
		if r.Cluster().Foreign != "" {
			return
		}
		s.Summary = "Ray has lost " + some(nodes) + ", still on the bill"
		s.Cause = "heartbeat_timeout_s is " + words.Span(r.Policy().HeartbeatTimeout) + ", or its recovery does not end"
		s.Cure, s.Patience = "start Ray on it again, or run "+force, 30*time.Minute
		s.Remedy.Commands = forceAll(nodes)
	case node.Refusal != nil:
		s.Summary = some(nodes) + " is idle but stays"
		s.Cause = advice.Refusal(node.Refusal.Message, node.Refusal.Unchecked)
		s.Cure = "if nothing depends on it, run " + force
		if node.Refusal.Unchecked {
			s.Cure = "let the head reach the node's raylet, or, " + s.Cure
		} else {
			s.Patience = 15 * time.Minute
		}
	default:
		return
	}
	r.add(t, s, nodes...)
}

func forceAll(nodes []*aggregate.Node) (commands []string) {
	for _, node := range nodes[:min(len(nodes), mostNames)] {
		commands = append(commands, strings.Trim(advice.Command("remove", node, "--force"), "`"))
	}
	return commands
}

func (r *reading) readRelapses(t money.Tag, nodes []*aggregate.Node) {
	if r.signs[t] != nil {
		return
	}
	problem := events.Problem{Code: "died_young", Message: "Ray is started again each time, and dies within minutes"}
	s := failure(r.Policy(), t.Subject, problem, 0)
	s.Summary = fmt.Sprintf("Ray keeps dying on %s of type %s", some(nodes), t.Subject)
	s.Patience = 2 * aggregate.Youth
	r.add(t, s, nodes...).cite(nodes[0].Revived)
}

// readTroubledNodes finds the nodes that cannot start or be updated.
func (r *reading) readTroubledNodes() {
	var behind []*aggregate.Node
	for _, node := range r.Nodes() {
		blocked := node.Phase.Starting() && !node.Troubled.IsZero() && r.age(node.Troubled) >= r.Policy().BlockedTimeout
		switch t := tag(typeFails, node.Type); {
		case node.Behind != nil && !node.Phase.Leaving():
			behind = append(behind, node)
		case (blocked || r.Slow(node)) && r.signs[t] == nil:
			obstacle, _ := r.Obstacle(node)
			s := failure(r.Policy(), node.Type, obstacle, 0)
			s.Summary, s.Lasted = node.Name()+" cannot start", r.age(cmp.Or(node.Troubled, node.StartBegan()))
			r.add(t, s, node)
		}
	}
	if len(behind) > 0 {
		r.add(tag(nodeStuck, "update"), sign{
			Summary: some(behind) + " could not be updated", Cause: behind[0].Behind.Error,
			Cure:   "mend that step; " + advice.Command("why", behind[0]) + " shows its output",
			Lasted: r.age(behind[0].Behind.Exited),
		}, behind...)
	}
}

// readUpdaterQueue adds the nodes that have long waited for an updater to the sign of a failing type that has one.
func (r *reading) readUpdaterQueue() {
	var cause *sign
	var queued []events.NodeID
	for _, node := range r.Nodes() {
		switch {
		case !node.Phase.Starting():
		case r.age(node.Queued) >= longWait:
			queued = append(queued, node.ID)
		case node.Update.Step != "" && node.Update.Exited.IsZero():
			cause = cmp.Or(cause, r.signs[tag(typeFails, node.Type)])
		}
	}
	if cause != nil {
		cause.Nodes = union(cause.Nodes, queued...)
	}
}

// readStopped finds the stopped workers that cannot be terminated. A first failure may be another instance's.
func (r *reading) readStopped() {
	var first *aggregate.Stopped
	var names []string
	for _, each := range r.Stopped() {
		if each.Sweeps > 1 && each.Problem != (events.Problem{}) {
			first, names = cmp.Or(first, each), append(names, each.Worker.Instance)
		}
	}
	if first == nil {
		return
	}
	r.add(tag(nodeStuck, "stopped"), sign{
		Summary: fmt.Sprintf("%s cannot be reused or terminated, and the disks are billed: %s",
			words.Count(len(names), "stopped worker"), words.Some(names, mostListed)),
		Cause: first.Problem.Error(), Lasted: r.age(first.Since),
		Cure: cmp.Or(first.Problem.Fix, "mend that") + ", and tidelog's next try succeeds within an hour; " +
			"or end them at the provider; or, to keep one, set its tag ray-node-type to unmanaged",
	}).cite(first.Swept)
}

// The subjects of node_stuck for a node whose CPUs cannot be changed.
const stuckClosed, stuckOpen = "closed", "open"

func (s *sign) wordStuckResize(subject string, nodes []*aggregate.Node) {
	s.Cause = cmp.Or(nodes[0].Resize.Error, "its raylet accepts the call, and Ray does not show its CPUs")
	s.Cure, s.Lasted = "let the head reach the node's raylet, and tidelog's next try succeeds", 0
	if subject == stuckOpen {
		s.Summary, s.Advisory = some(nodes)+" cannot be closed to new work", true
		return
	}
	s.Summary = some(nodes) + " cannot be reopened, and is paid for without taking work"
	s.Cure += "; or run " + advice.Command("remove", nodes[0]) + ", and another is launched if it is needed"
}
