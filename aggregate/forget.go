package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// forgotten replaces a text if a rule tests whether that text is empty.
	forgotten = "(from before the export's start)"
	// setbackLife is the longest that a type's failure holds it back.
	setbackLife = 24 * time.Hour
)

// Horizon is the moment up to which a state is to forget.
type Horizon struct {
	// Seq is the last commit before it, and Time its log time.
	Seq  events.Seq
	Time time.Duration
	// Recurring has the [Node.Names] and pool hosts that later commits show. The fold matches them with earlier ones.
	Recurring map[string]bool
}

// Names returns those by which the state refers to the node's machine and replica.
func (n *Node) Names() []string { return []string{n.Name(), n.Life.InstanceID, n.Instance.Replica} }

// Forget drops the names and texts of all that was over at a horizon, for an export that begins there. It keeps
// whatever a decision reads, so the same facts lead to the same decisions afterwards.
func (s *State) Forget(horizon Horizon) {
	present := map[string]bool{"": true}
	for _, node := range s.is.Nodes {
		for _, name := range node.Names() {
			present[name] = true
		}
	}
	for _, nodeType := range s.is.Policy.Types {
		for _, host := range nodeType.Pool {
			present[host] = true
		}
	}
	isOver := func(name string) bool { return !present[name] && !horizon.Recurring[name] }

	for _, node := range slices.Concat(s.is.Nodes, s.is.Ended) {
		if node.Phase == Terminated && node.Ended.Seq <= horizon.Seq {
			node.forgetAll(isOver)
		} else {
			node.forgetPast(horizon)
		}
	}
	s.forgetJobs()
	for i := range s.is.Expiries {
		s.is.Expiries[i].Outcome.Ended = nil
	}
	for _, known := range s.is.Types {
		s.forgetOfType(known, horizon, isOver)
	}
	s.is.Cluster.LaunchesPaused.forgetIfOver(horizon)
	s.is.Cluster.RemovalsPaused.forgetIfOver(horizon)
	s.reindex()
}

// forgetJobs drops the ended jobs that only forgotten holders named.
func (s *State) forgetJobs() {
	named := map[string]bool{}
	name := func(holders []events.Holder) {
		for i := range holders {
			named[holders[i].Job] = true
		}
	}
	for _, node := range s.is.Nodes {
		name(node.Holders)
	}
	for _, waiting := range s.is.Demands {
		name(waiting.Waiters)
	}
	s.is.Jobs = slices.DeleteFunc(s.is.Jobs, func(job events.Job) bool { return job.Ended && !named[job.ID] })
}

// forgetAll keeps only an ended node's number, type, times and reason, and its replica's name if that is still in use.
func (n *Node) forgetAll(isOver func(name string) bool) {
	replica := n.Instance.Replica
	if isOver(replica) {
		replica = forgotten
	}
	*n = Node{
		ID: n.ID, Phase: n.Phase, Type: n.Type, Launch: n.Launch, MergedInto: n.MergedInto,
		Created: n.Created, Granted: n.Granted, Joined: n.Joined, Ended: n.Ended,
		Instance: events.Instance{Replica: replica},
		Removal:  Removal{Reason: n.Removal.Reason, Began: n.Removal.Began}, Interruption: n.Interruption,
	}
	if n.Interruption != nil {
		n.Interruption.Error = ""
	}
}

// forgetPast drops what is over of a node that was living at the horizon: an expired pin's author, the holders of a
// lost life, and the texts of errors from which it has recovered.
func (n *Node) forgetPast(horizon Horizon) {
	n.Note = ""
	n.Pin.forgetIfOver(horizon)
	if !n.Alive && n.Lost.Seq <= horizon.Seq {
		for i := range n.Holders {
			holder := &n.Holders[i]
			holder.Name, holder.Class, holder.Job = forgotten, "", ""
			holder.Namespace, holder.ID, holder.App = "", "", ""
		}
	}
	recovered := n.Alive && n.Phase == Running && n.Behind == nil && n.Verdict.Wanted == ""
	if recovered && n.Update.Error != "" && n.Update.Exited.Seq <= horizon.Seq {
		n.Update.Error = forgotten
	}
	if refusal := n.Refusal; refusal != nil && refusal.At.Seq <= horizon.Seq {
		if !refusal.Unchecked && !n.Verdict.Reasons.Has(events.KeepDrainRefused) {
			refusal.Message = ""
		}
	}
}

// forgetOfType drops the names of machines that are gone, and the text of failures that are old or whose type has left
// the config.
func (s *State) forgetOfType(known *TypeState, horizon Horizon, isOver func(name string) bool) {
	for i := range known.Shown {
		if showing := &known.Shown[i]; showing.At <= horizon.Time && isOver(showing.Of) {
			showing.Of = fmt.Sprint(forgotten, i)
		}
	}
	life := max(setbackLife, s.is.Policy.BackoffMax)
	for i := range known.Subnets {
		trouble := &known.Subnets[i]
		dropped := s.is.Policy.Type(known.Name) == nil && trouble.At.Seq <= horizon.Seq
		if dropped || horizon.Time-trouble.At.Time > life {
			trouble.Problem.Message, trouble.Problem.Fix = forgotten, ""
		}
	}
	for _, setback := range []*Setback{&known.Setback, &known.HostSetback} {
		// A verdict may quote the HostSetback of a type that comes back into the config.
		dropped := setback == &known.Setback && s.is.Policy.Type(known.Name) == nil && setback.At.Seq <= horizon.Seq
		if setback.Failures > 0 && (dropped || horizon.Time-setback.At.Time > life) {
			setback.Problem.Message, setback.Problem.Fix = forgotten, ""
		}
	}
}

func (i *Intervention) forgetIfOver(horizon Horizon) {
	if i != nil && !i.InForce(Moment{Time: horizon.Time}) {
		i.By = events.Author{}
	}
}
