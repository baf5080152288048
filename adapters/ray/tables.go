package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// maxRows bounds what one table costs the GCS. It is the limit of Ray's own state API.
const maxRows = 10_000

// A row is an actor, a task, or those bundles of a group that share a node or lack one.
type row struct {
	events.Holder
	// node is where it is, in hex. One that waits has none, and an actor or task then has its shape.
	node  string
	shape events.Shape
	// self and worker are the ids by which the rows that it created refer to it. maker is such an id of its own
	// creator, or "" for a driver.
	self, worker, maker string
	// constructs is the id of the actor whose constructor a task is.
	constructs string
	// supervises says that it runs a submission's entrypoint.
	supervises bool
}

// A tableReader's read also returns the number of rows that Ray sent.
type tableReader struct {
	name   string
	wanted func(*snapshot) bool
	read   func(*Client, context.Context, *snapshot) ([]row, int, error)
}

const actorsTable, tableCount = 0, 5

var tableReaders = [tableCount]tableReader{
	actorsTable: {"actors", (*snapshot).anyBusy, (*Client).readActors},
	{"placement groups", (*snapshot).anyBusyOrGroupWaits, (*Client).readGroups},
	{"running tasks", (*snapshot).anyBusy, (*Client).readTasks},
	{"waiting actors", (*snapshot).tasksWait, (*Client).readWaitingActors},
	{"waiting tasks", (*snapshot).tasksWait, (*Client).readWaitingTasks},
}

func (s *snapshot) anyBusy() bool {
	return slices.ContainsFunc(s.Nodes, func(node dispatch.RayNode) bool { return node.Activity != events.Idle })
}

func (s *snapshot) waits(kind events.DemandKind) bool {
	return slices.ContainsFunc(s.Demands, func(demand events.Demand) bool { return demand.Kind == kind })
}

func (s *snapshot) anyBusyOrGroupWaits() bool { return s.anyBusy() || s.waits(events.DemandGroup) }

func (s *snapshot) tasksWait() bool { return s.waits(events.DemandTasks) }

func (*Client) readActors(ctx context.Context, view *snapshot) (rows []row, count int, err error) {
	var reply raypb.ActorsReply
	request := &raypb.ActorsRequest{OfEndedJobs: true, Limit: maxRows, Filter: inState(raypb.ActorAlive)}
	err = view.head.call(ctx, raypb.GetActors, request, &reply)
	for _, actor := range reply.Actors {
		if actor.State == raypb.ActorAlive && isSet(actor.NodeId) {
			r := actorRow(actor)
			r.node = hex.EncodeToString(actor.NodeId)
			rows = append(rows, r)
		}
	}
	return rows, len(reply.Actors), err
}

func inState(state int32) *raypb.ActorsRequest_Filter {
	return &raypb.ActorsRequest_Filter{State: &state}
}

// isSet reports whether an id is neither absent nor Ray's nil, which is all ones.
func isSet(id []byte) bool { return len(bytes.Trim(id, "\xff")) > 0 }

func actorRow(actor *raypb.Actor) row {
	r := row{self: string(actor.Id), worker: string(actor.GetProcess().GetWorkerId()), Holder: events.Holder{
		Kind: events.HolderActor, Name: shortName(actor.Name), Class: shortName(actor.Class), Count: 1,
		Job: hex.EncodeToString(actor.JobId), Detached: actor.Detached, Resources: reserved(actor.Needs),
	}}
	// A driver's worker id is its job's id, filled up with ones.
	if owner := actor.GetOwner().GetWorkerId(); isSet(bytes.TrimPrefix(owner, actor.JobId)) {
		r.maker = string(owner)
	}
	if r.Name != "" {
		r.Namespace = shortName(actor.Namespace)
	} else if actor.Detached {
		r.ID = hex.EncodeToString(actor.Id)
	}
	if submission, is := supervisedBy(actor); is {
		r.Job, r.supervises = submission, true
	}
	if r.Namespace == serveNamespace {
		r.App = appOf(actor.Name)
	}
	if r.App != "" {
		// Serve's names differ for each replica, and nobody should look one up to end it.
		r.Name, r.Namespace = "", ""
	}
	return r
}

// reserved leaves out what only names a node, and a group's resources, which are counted with the group.
func reserved(needs []*raypb.Need) events.Resources {
	return resourcesOf(slices.DeleteFunc(slices.Clone(needs), func(need *raypb.Need) bool {
		return setAside(need.Name)
	}))
}

func resourcesOf(needs []*raypb.Need) events.Resources {
	amounts := make(map[string]float64, len(needs))
	for _, need := range needs {
		amounts[text(need.Name)] = need.Amount
	}
	return events.ResourcesOf(amounts)
}

func (*Client) readGroups(ctx context.Context, view *snapshot) (rows []row, count int, err error) {
	var reply raypb.GroupsReply
	err = view.head.call(ctx, raypb.GetGroups, &raypb.GroupsRequest{Limit: maxRows}, &reply)
	for _, group := range reply.Groups {
		if group.State != raypb.GroupRemoved {
			rows = slices.AppendSeq(rows, maps.Values(groupRows(group)))
		}
	}
	return rows, len(reply.Groups), err
}

// groupRows gives a group's rows by their node.
func groupRows(group *raypb.Group) map[string]row {
	empty := row{Holder: events.Holder{
		Kind: events.HolderPlacementGroup, Name: shortName(group.Name), ID: hex.EncodeToString(group.Id),
		Job: hex.EncodeToString(group.JobId), Detached: group.Detached, App: appOf(group.Name),
	}}
	if empty.Name == "" {
		empty.Name = empty.ID
	} else {
		empty.Namespace = shortName(group.Namespace)
	}
	if isSet(group.CreatorActorId) {
		empty.maker = string(group.CreatorActorId)
	}
	rows, parts := map[string]row{}, map[string][]events.Resources{}
	for _, bundle := range group.Bundles {
		node := ""
		if isSet(bundle.NodeId) {
			node = hex.EncodeToString(bundle.NodeId)
		}
		r, found := rows[node]
		if !found {
			r = empty
		}
		if node != "" {
			r.node, parts[node] = node, append(parts[node], reserved(bundle.Needs))
		}
		r.Count++
		rows[node] = r
	}
	for node, r := range rows {
		r.Resources = sum(parts[node])
		rows[node] = r
	}
	return rows
}

// sum adds up any number of parts with any number of names.
func sum(parts []events.Resources) (total events.Resources) {
	all := slices.Concat(parts...)
	slices.SortFunc(all, func(a, b events.Resource) int { return strings.Compare(a.Name, b.Name) })
	for _, each := range all {
		if last := len(total) - 1; last >= 0 && total[last].Name == each.Name {
			total[last].Amount = min(events.MaxAmount, total[last].Amount+each.Amount)
		} else {
			total = append(total, each)
		}
	}
	return total
}

func (*Client) readTasks(ctx context.Context, view *snapshot) (rows []row, count int, err error) {
	var reply raypb.TasksReply
	request := &raypb.TasksRequest{Limit: maxRows, Filter: tasksIn("RUNNING")}
	err = view.head.call(ctx, raypb.GetTasks, request, &reply)
	for _, task := range reply.Tasks {
		// An actor's calls come and go, and the actor is named anyway.
		if node := task.GetProgress().GetNodeId(); task.GetInfo().GetKind() != raypb.ActorTask && isSet(node) {
			r := taskRow(task)
			r.node = hex.EncodeToString(node)
			rows = append(rows, r)
		}
	}
	return rows, len(reply.Tasks), err
}

func tasksIn(state string) *raypb.TasksRequest_Filter {
	states := []*raypb.TasksRequest_StateIs{{State: state}}
	return &raypb.TasksRequest_Filter{NoDrivers: true, States: states, State: state}
}

func taskRow(task *raypb.Task) row {
	info := task.GetInfo()
	r := row{self: string(task.Id), worker: string(task.GetProgress().GetWorkerId()), Holder: events.Holder{
		Kind: events.HolderTask, Name: shortName(info.GetFunction()), Job: hex.EncodeToString(task.JobId),
		Count: 1, Resources: reserved(info.GetNeeds()),
	}}
	// A task's id ends with that of its actor, which ends with that of the job. A driver's has only the last.
	if info.GetKind() == raypb.ConstructorTask {
		r.constructs = string(task.Id[max(0, len(task.Id)-raypb.ActorIDSize):])
	}
	parent := info.GetParentId()
	switch actor := parent[max(0, len(parent)-raypb.ActorIDSize):]; {
	case isSet(bytes.TrimSuffix(actor, task.JobId)):
		r.maker = string(actor)
	case isSet(bytes.TrimSuffix(parent, task.JobId)):
		r.maker = string(parent)
	}
	return r
}
