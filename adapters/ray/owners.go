package ray

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// elsewhere reads the cluster's actors and references lazily, as they are needed only for a node that owns something.
type elsewhere struct {
	actors     func() (tally, error)
	references func() (references, error)
}

// ownedBy lists what would be lost on other nodes if these workers ended. In Ray an actor or object dies with the
// process that created it, yet Ray calls that process's node idle. Placement groups and detached actors do not depend
// on the worker that made them.
func ownedBy(rayID string, workers []*raypb.RayletStats_Worker, elsewhere elsewhere) ([]events.Holder, error) {
	counts := alike{}
	// A worker still counts an actor that has died, for as long as anyone has its handle. So the table decides.
	if slices.ContainsFunc(workers, func(worker *raypb.RayletStats_Worker) bool { return worker.OwnedActors > 0 }) {
		actors, err := elsewhere.actors()
		if err != nil {
			return nil, err
		}
		maps.Copy(counts, actors[rayID])
	}
	ownsActors := len(counts) > 0
	for _, worker := range workers {
		tasks := int(worker.PendingTasks)
		if ownsActors {
			// The creation of an actor is a task too, and the actor is named already.
			tasks -= int(worker.OwnedActors)
		}
		// An unfinished task counts as its result. It ends with its owner, though nobody may wait for it.
		if count := max(tasks, objectsInUse(rayID, worker, elsewhere)); count > 0 {
			counts.add(events.Holder{Kind: events.HolderObjects, Job: hex.EncodeToString(worker.JobId)}, count)
		}
	}
	var owned []events.Holder
	for _, holder := range counts {
		holder.Owned = true
		if holder.Kind == events.HolderObjects {
			holder.Count = int(rounded(int64(holder.Count)))
		}
		owned = append(owned, holder)
	}
	return shortlist(owned, nil), nil
}

// objectsInUse counts all of a worker's objects, unless it can be shown that no other node holds some of them.
func objectsInUse(rayID string, worker *raypb.RayletStats_Worker, elsewhere elsewhere) int {
	if mayBeSoleHolder(worker) {
		if held, err := elsewhere.references(); err == nil {
			return held.countBeyond(rayID, ownedReferences(worker))
		}
	}
	return int(worker.OwnedObjects)
}

// mayBeSoleHolder reports whether the worker itself holds every object that it owns, as in a global variable or
// uncollected garbage. Any other object is still there only because some other process has borrowed it.
func mayBeSoleHolder(worker *raypb.RayletStats_Worker) bool {
	if worker.OwnedObjects == 0 || worker.PendingTasks > 0 {
		return false
	}
	owned := ownedReferences(worker)
	lent := slices.ContainsFunc(owned, func(each *raypb.RayletStats_Reference) bool {
		return each.Local == 0 && len(each.ContainedIn) == 0
	})
	return !lent && int64(len(owned)) >= worker.OwnedObjects
}

func ownedReferences(worker *raypb.RayletStats_Worker) []*raypb.RayletStats_Reference {
	return slices.DeleteFunc(slices.Clone(worker.References), func(each *raypb.RayletStats_Reference) bool {
		return each.TaskState == 0
	})
}

// livingStates follow an actor's life, so that one which changes state between two reads is still found. A call can ask
// for only one state, and a call for all would bring up to 100,000 dead actors.
var livingStates = []int32{
	raypb.ActorUnready, raypb.ActorPending, raypb.ActorRestarting, raypb.ActorAlive, raypb.ActorRestarting,
}

// readLivingActors has no limit, because one could cut off the actor that matters.
func readLivingActors(ctx context.Context, h *head) ([]*raypb.Actor, error) {
	byID := map[string]*raypb.Actor{}
	for _, state := range livingStates {
		var reply raypb.ActorsReply
		request := &raypb.ActorsRequest{OfEndedJobs: true, Filter: inState(state)}
		if err := h.call(ctx, raypb.GetActors, request, &reply); err != nil {
			return nil, err
		}
		for _, actor := range reply.Actors {
			if actor.State != raypb.ActorDead {
				byID[string(actor.Id)] = actor
			}
		}
	}
	return slices.Collect(maps.Values(byID)), nil
}

// readOwnedActors tallies the actors that would end with their owner, by the owner's node.
func readOwnedActors(ctx context.Context, h *head) (tally, error) {
	actors, err := readLivingActors(ctx, h)
	rows := tally{}
	for _, actor := range actors {
		if !actor.Detached {
			rows.add(hex.EncodeToString(actor.GetOwner().GetNodeId()), actorRow(actor).Holder)
		}
	}
	return rows, err
}
