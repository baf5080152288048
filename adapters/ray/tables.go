package ray

import (
	"context"
	"encoding/hex"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// maxRows bounds what one table costs the GCS. It is the limit of Ray's own state API.
const maxRows = 10_000

// tableReader adds a table's holders to a tally, and returns the number of rows that Ray sent.
type tableReader struct {
	name string
	read func(context.Context, *head, tally) (int, error)
}

var tableReaders = [...]tableReader{
	{"actors", readActors},
	{"placement groups", readGroups},
	{"running tasks", readTasks},
}

func readActors(ctx context.Context, h *head, rows tally) (int, error) {
	var reply raypb.ActorsReply
	request := &raypb.ActorsRequest{OfEndedJobs: true, Limit: maxRows, Filter: inState(raypb.ActorAlive)}
	err := h.call(ctx, raypb.GetActors, request, &reply)
	for _, actor := range reply.Actors {
		if actor.State == raypb.ActorAlive {
			rows.add(actor.NodeId, actorHolder(actor))
		}
	}
	return len(reply.Actors), err
}

func inState(state int32) *raypb.ActorsRequest_Filter {
	return &raypb.ActorsRequest_Filter{State: &state}
}

func actorHolder(actor *raypb.Actor) events.Holder {
	return events.Holder{
		Kind: events.HolderActor, Name: shortName(actor.Name), Class: shortName(actor.Class),
		Job: hex.EncodeToString(actor.JobId), Detached: actor.Detached,
	}
}

func readGroups(ctx context.Context, h *head, rows tally) (int, error) {
	var reply raypb.GroupsReply
	err := h.call(ctx, raypb.GetGroups, &raypb.GroupsRequest{Limit: maxRows}, &reply)
	for _, group := range reply.Groups {
		if group.State == raypb.GroupRemoved {
			continue
		}
		holder := events.Holder{
			Kind: events.HolderPlacementGroup, Name: shortName(group.Name),
			Job: hex.EncodeToString(group.JobId), Detached: group.Detached,
		}
		if holder.Name == "" {
			holder.Name = hex.EncodeToString(group.Id)
		}
		for _, bundle := range group.Bundles {
			rows.add(bundle.NodeId, holder)
		}
	}
	return len(reply.Groups), err
}

func readTasks(ctx context.Context, h *head, rows tally) (int, error) {
	var reply raypb.TasksReply
	filter := &raypb.TasksRequest_Filter{NoDrivers: true, States: []*raypb.TasksRequest_StateIs{{State: "RUNNING"}}}
	err := h.call(ctx, raypb.GetTasks, &raypb.TasksRequest{Limit: maxRows, Filter: filter}, &reply)
	for _, task := range reply.Tasks {
		// An actor's calls come and go, and the actor is named anyway.
		if task.GetInfo().GetKind() != raypb.ActorTask {
			rows.add(task.GetProgress().GetNodeId(), events.Holder{
				Kind: events.HolderTask, Name: shortName(task.GetInfo().GetFunction()),
				Job: hex.EncodeToString(task.JobId),
			})
		}
	}
	return len(reply.Tasks), err
}
