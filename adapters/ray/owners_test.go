package ray

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

type (
	worker    = raypb.RayletStats_Worker
	reference = raypb.RayletStats_Reference
)

const finished = 11

func ofJobTwo(w *worker) *worker {
	w.Id, w.JobId = []byte{1}, []byte{2, 0, 0, 0}
	return w
}

func ownedActor(id byte, owner string, state int32) *raypb.Actor {
	actor := actorOn("", 2, "")
	actor.Id, actor.Owner, actor.State = []byte{id}, &raypb.Actor_Address{NodeId: unhex(owner)}, state
	return actor
}

func ownedObjects(count int) []events.Holder {
	return []events.Holder{{Kind: events.HolderObjects, Job: "02000000", Count: count, Owned: true}}
}

func expectUnchecked(t *testing.T, answer dispatch.DrainAnswer, cause string) {
	t.Helper()
	if answer.Accepted || !answer.Unchecked || !strings.Contains(answer.Message, cause) {
		t.Errorf("the answer is %+v, want one that is unchecked because of %q", answer, cause)
	}
}

func TestAnOwnerOfActorsIsRefusedAndListedUntilTheyAreDead(t *testing.T) {
	gcs := startHead(t)
	id := gcs.SetNode(fakegcs.Node{})
	r := newRig(t, gcs.Address, Options{})
	expect(t, "holders at first", len(r.holdersNow()), 0)

	detached := ownedActor(9, id, raypb.ActorAlive)
	detached.Detached = true
	harmless := []*raypb.Actor{detached, ownedActor(8, id, raypb.ActorDead), ownedActor(7, "ab", raypb.ActorAlive)}
	actors := harmless
	for state := range int32(raypb.ActorDead) {
		actors = append(actors, ownedActor(byte(state), id, state))
	}
	gcs.SetTables(fakegcs.Tables{Actors: actors})
	gcs.SetWorkers(id, ofJobTwo(&worker{OwnedActors: 5}))
	want := []events.Holder{{Kind: events.HolderActor, Class: "Cache", Job: "02000000", Count: 4, Owned: true}}
	expect(t, "the refusal", r.drain(id, false).Owned, want)
	expect(t, "drains sent", len(gcs.Drains()), 0)
	expect(t, "holders", r.holdersNow()[id], want)

	gcs.Fail(raypb.GetActors, errors.New("busy"))
	expectUnchecked(t, r.drain(id, false), "busy")
	r.viewAfter(rayletInterval)
	expect(t, "holders while the table fails", r.holdersNow()[id], want)

	gcs.Fail(raypb.GetActors, nil)
	gcs.SetTables(fakegcs.Tables{Actors: harmless})
	r.viewAfter(rayletInterval)
	expect(t, "holders at last", len(r.holdersNow()), 0)
	expect(t, "the drain", r.drain(id, false).Accepted, true)
}

func TestWhichObjectsKeepTheirOwner(t *testing.T) {
	lent := []*reference{{ObjectId: []byte("x"), TaskState: finished}}
	cached := []*reference{{ObjectId: []byte("x"), TaskState: finished, Local: 1}}
	borrowed := []*reference{{ObjectId: []byte("x"), Local: 1}}
	owning := func(held []*reference) *worker { return &worker{OwnedObjects: 1, References: held} }
	for name, c := range map[string]struct {
		owner, other *worker
		want         []events.Holder
	}{
		"ran plain tasks":         {&worker{ExecutedTasks: 9}, &worker{}, nil},
		"lent":                    {owning(lent), &worker{}, ownedObjects(1)},
		"a task still runs":       {&worker{PendingTasks: 2}, &worker{}, ownedObjects(2)},
		"only borrows":            {&worker{References: borrowed}, owning(cached), nil},
		"held by itself alone":    {owning(cached), &worker{}, nil},
		"held by itself and lent": {owning(cached), &worker{References: borrowed}, ownedObjects(1)},
		"its own list is cut":     {&worker{OwnedObjects: 2, References: cached}, &worker{}, ownedObjects(2)},
		"another's list is cut":   {owning(cached), &worker{ReferenceCount: 5}, ownedObjects(1)},
	} {
		t.Run(name, func(t *testing.T) {
			gcs := fakegcs.Start(t)
			id := gcs.SetNode(fakegcs.Node{})
			gcs.SetWorkers(id, ofJobTwo(c.owner))
			gcs.SetWorkers(gcs.SetNode(fakegcs.Node{Head: true}), ofJobTwo(c.other))
			r := newRig(t, gcs.Address, Options{})
			expect(t, "holders", r.holdersNow()[id], c.want)
			answer := r.drain(id, false)
			expect(t, "owned", answer.Owned, c.want)
			expect(t, "accepted", answer.Accepted, c.want == nil)
			expect(t, "evicted", r.drain(id, true).Accepted, true)
		})
	}
}

func TestANodeThatCannotBeLookedAtStaysUnlessItIsDead(t *testing.T) {
	gcs := startHead(t)
	id := gcs.SetNode(fakegcs.Node{})
	r := newRig(t, gcs.Address, Options{})
	gcs.SetWorkers(id, &worker{})
	expectUnchecked(t, r.drain(id, false), "did not answer its raylet")
	gcs.Fail(raypb.GetRayletStats, errors.New("frozen"))
	expectUnchecked(t, r.drain(id, false), "frozen")
	expect(t, "drains sent", len(gcs.Drains()), 0)
	gcs.Kill(id)
	expect(t, "a dead node's drain", r.drain(id, false).Accepted, true)
}

func TestOnlyLooksThatKeepFailingAreWarnedOf(t *testing.T) {
	gcs := startHead(t)
	gcs.SetWorkers(gcs.SetNode(fakegcs.Node{}), &worker{})
	r := newRig(t, gcs.Address, Options{})
	for _, want := range []int{0, 1, 1} {
		r.viewAfter(rayletInterval)
		r.holdersNow()
		expect(t, "warnings", len(r.warnings), want)
	}
}

func TestEachIdleSpellGetsOneLook(t *testing.T) {
	gcs := startHead(t)
	ids := gcs.Populate("cpu", maxLooks+1)
	r := newRig(t, gcs.Address, Options{})
	looks := func() int {
		r.viewAfter(0)
		r.holdersNow()
		return gcs.Calls()[raypb.GetRayletStats]
	}
	expect(t, "looks", []int{looks(), looks(), looks()}, []int{maxLooks, 1, 0})
	gcs.SetNode(fakegcs.Node{ID: ids[0], Busy: true})
	expect(t, "looks while it is busy", looks(), 0)
	gcs.SetNode(fakegcs.Node{ID: ids[0]})
	expect(t, "looks afterwards", []int{looks(), looks()}, []int{1, 0})
}

func TestManyDrainsShareTheirReadsOfTheTables(t *testing.T) {
	gcs := startHead(t)
	ids := gcs.Populate("cpu", 300)
	gcs.SetTables(fakegcs.Tables{Workers: []*worker{ofJobTwo(&worker{OwnedActors: 1})}})
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	// A large table is slow, and that is when callers gather.
	r.ownedActors, r.jobs = share(slowly(readOwnedActors)), share(slowly(readJobs))
	var drains sync.WaitGroup
	for _, id := range ids {
		drains.Go(func() {
			if answer, err := r.Drain(t.Context(), dispatch.DrainRequest{RayID: id}); !answer.Accepted {
				t.Errorf("got %+v, %v", answer, err)
			}
		})
	}
	drains.Wait()
	if calls := gcs.Calls(); calls[raypb.GetJobs] > 50 || calls[raypb.GetActors] > 50*len(livingStates) {
		t.Errorf("the calls were %v", calls)
	}
}

func slowly[T any](read func(context.Context, *head) (T, error)) func(context.Context, *head) (T, error) {
	return func(ctx context.Context, h *head) (T, error) {
		time.Sleep(200 * time.Millisecond)
		return read(ctx, h)
	}
}
