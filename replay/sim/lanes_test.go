package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

// churn does one thing at random to a world without a daemon.
func (w *world) churn(t *testing.T, dice *rand.Rand) {
	switch dice.IntN(8) {
	case 0, 1:
		w.ray.start(w.cloud.createAt(0, []string{"a", "b"}[dice.IntN(2)], events.UUID{}))
	case 2:
		w.inflict(fault{Kind: []string{preempted, drained}[dice.IntN(2)]})
	case 3:
		if len(w.ray.lives) > 0 {
			w.ray.withhold(w.ray.lives[dice.IntN(len(w.ray.lives))], 0)
		}
	case 4:
		if l := w.ray.lives; len(l) > 0 && !l[0].dead {
			w.ray.withhold(l[0], l[0].Total.Get(events.CPU)-l[0].inUse.Get(events.CPU))
		}
	default:
		w.ray.submit(work{
			Kind:      []events.HolderKind{events.HolderTask, events.HolderPlacementGroup}[dice.IntN(2)],
			Strategy:  []events.Strategy{"", events.Spread}[dice.IntN(2)],
			Resources: amounts(float64(1+dice.IntN(6)), 0.3*float64(dice.IntN(3))),
			Count:     1 + dice.IntN(3), Runs: span(time.Duration(1+dice.IntN(60)) * time.Second),
		})
	}
	w.clock.Wait(t.Context(), nil, w.clock.now+time.Duration(dice.IntN(4))*time.Second)
}

func TestTheIndexMissesNothingThatAScanFinds(t *testing.T) {
	for seed := range uint64(10) {
		w := worldOf(t, `{"seed": 1, "story": [{}],
			"node_types": {"a": {"resources": {"CPU": 8}}, "b": {"resources": {"CPU": 5, "GPU": 2}}}}`)
		dice := rand.New(rand.NewPCG(seed, 0))
		for range 300 {
			w.churn(t, dice)
			for _, j := range w.ray.jobs {
				if mistake := w.ray.compareWithScan(j); mistake != "" {
					t.Fatalf("seed %d, at %s: %s %s %s", seed, w.clock.now, j.Kind, j.takes, mistake)
				}
			}
		}
	}
}

func (r *ray) compareWithScan(j *job) (mistake string) {
	roomy := slices.DeleteFunc(slices.Clone(r.lives), j.hasNoRoomOn)
	bundles := 0
	for _, l := range roomy {
		bundles += j.bundleRoom(l)
	}
	switch waits := j.wantsPlace(); {
	case waits && j.isGroup() && bundles >= j.missing, waits && !j.isGroup() && len(roomy) > 0:
		return "waits beside room"
	case j.isFinished():
		return "has finished, and is still listed"
	case r.chance.IntN(4) == 0 && !r.ranksAsAScanWould(j.lane):
		return "has other vacancies than a scan finds"
	}
	return ""
}

func (r *ray) ranksAsAScanWould(in *lane) bool {
	scanned, kept := vacancies{scores: map[*life]float64{}}, r.vacanciesOf(in)
	scanned.rebuild(r.lives, &in.least)
	return slices.Equal(kept.oldest, scanned.oldest) && slices.Equal(kept.best[0], scanned.best[0]) &&
		slices.Equal(kept.best[1], scanned.best[1])
}

func TestWaitingWorkIsServedInOrderWhateverItsShape(t *testing.T) {
	var story []string
	for _, cpus := range []int{7, 4, 1, 5, 2, 1} {
		story = append(story, fmt.Sprintf(`"submit": {"resources": {"CPU": %d}}`, cpus))
	}
	w := bare(t, `"resources": {"CPU": 6}`, story...)
	w.ray.start(w.cloud.createAt(0, "w", events.UUID{}))
	var placed []int
	for _, task := range w.ray.lives[0].tasks {
		placed = append(placed, task.job.serial)
	}
	if want := []int{2, 3, 6}; !slices.Equal(placed, want) {
		t.Errorf("the node took the jobs %v, want %v", placed, want)
	}
}
