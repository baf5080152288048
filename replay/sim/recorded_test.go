package sim

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// record plays a story on nodes of 8 CPUs, and returns what its log shows from a time on.
func record(t *testing.T, keys, nodeKeys, story string, since time.Duration) (*Recording, Result) {
	t.Helper()
	scenario, err := Parse("story", fmt.Appendf(nil, `{"start": "2026-03-02T07:00:00Z", "ray_interval": "1s", %s
		"node_types": {"w": {%s "resources": {"CPU": 8}, "boot": "50s"}}, "story": [%s]}`, keys, nodeKeys, story))
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(t.Context(), scenario, Options{})
	if err != nil {
		t.Fatal(err)
	}
	span, err := replay.SpanOf(t.Context(), result.Log)
	if err != nil {
		t.Fatal(err)
	}
	from := span.First
	if since > 0 {
		from, _ = replay.Seek(t.Context(), result.Log, span, from.Wall().Add(since))
	}
	recording, err := Recorded(t.Context(), result.Log, from.Seq, span.Last.Seq)
	if err != nil {
		t.Fatal(err)
	}
	return recording, result
}

// workIn lists a recording's work with its times in minutes, alike neighbours as one.
func workIn(r *Recording) string {
	var kinds []string
	counts := map[string]int{}
	for _, c := range r.scenario.story {
		if w := c.Submit; w != nil {
			kind := strings.Join(strings.Fields(fmt.Sprintf("%s %s %s at %.0f for %.0f",
				w.Kind, w.Strategy, w.Resources, time.Duration(c.At).Minutes(), time.Duration(w.Runs).Minutes())), " ")
			if counts[kind] == 0 {
				kinds = append(kinds, kind)
			}
			counts[kind] += w.Count
		}
	}
	for i, kind := range kinds {
		kinds[i] = fmt.Sprint(counts[kind], " x ", kind)
	}
	return strings.Join(kinds, "; ")
}

// stream returns the entries of a task about every 20 s from the second minute on.
func stream(count int, keys string) (story string) {
	for i := range count {
		story += fmt.Sprintf(`{"at": "%ds", "submit": {%s, "resources": {"CPU": 1}}},`, 120+20*i+i*i%11, keys)
	}
	return story
}

func TestTheWorkOfALogIsInferred(t *testing.T) {
	for name, test := range map[string]struct{ nodeKeys, story, want string }{
		"tasks take the places of others, and no use changes": {
			`"max_workers": 1,`, `{"submit": {"resources": {"CPU": 2}, "count": 12, "runs": "3m"}}`,
			"12 x {CPU: 2} at 0 for 3",
		},
		"holders tell which task ended, and its shape": {
			`"running": 1,`, `{"at": "1m", "submit": {"resources": {"CPU": 2}, "runs": "10m"}},
			{"at": "2m", "submit": {"resources": {"CPU": 2}, "count": 2, "runs": "1m"}}`,
			"1 x {CPU: 2} at 1 for 10; 2 x {CPU: 2} at 2 for 1",
		},
		"a group that never waited is one group": {
			`"running": 3,`, `{"at": "1m", "submit": {"kind": "placement_group", "strategy": "STRICT_SPREAD",
			"resources": {"CPU": 1}, "count": 3, "runs": "4m"}}`,
			"3 x placement_group STRICT_SPREAD {CPU: 1} at 1 for 4",
		},
		"only the idle clock shows a short task": {
			`"running": 1,`, `{"at": "180.2s", "submit": {"resources": {"CPU": 1}, "runs": "0.1s"}}`,
			"1 x {CPU: 1} at 3 for 0",
		},
		"an actor without resources keeps a node": {
			`"running": 1,`, `{"at": "1m", "submit": {"resources": {"CPU": 1}, "runs": "2m"}},
			{"at": "2m", "submit": {"kind": "actor", "runs": "6m"}}`,
			"1 x {CPU: 1} at 1 for 2; 1 x {} at 2 for 6",
		},
	} {
		r, _ := record(t, "", test.nodeKeys, test.story+`, {"at": "15m"}`, 0)
		if got := workIn(r); got != test.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// Alike tasks on one node, of which the log shows only when some task started and when some task ended.
func TestTheLengthsOfAlikeTasksAreFound(t *testing.T) {
	for _, sigma := range []float64{0, 1.5} {
		dice, alike := rand.New(rand.NewPCG(1, 1)), &workClass{each: amounts(1, 0)}
		var pieces []*piece
		var ends []time.Duration
		for at := time.Duration(0); len(pieces) < 500; at += time.Duration(dice.ExpFloat64() * float64(time.Minute)) {
			length := time.Duration(math.Exp(sigma*dice.NormFloat64()) * float64(3*time.Minute))
			pieces = append(pieces, &piece{workClass: alike, started: at, ended: at + length})
			ends = append(ends, at+length)
		}
		longest := func() (mean float64) {
			byLength := func(a, b *piece) int { return cmp.Compare(b.ended-b.started, a.ended-a.started) }
			for _, p := range slices.SortedFunc(slices.Values(pieces), byLength)[:25] {
				mean += (p.ended - p.started).Minutes() / 25
			}
			return mean
		}
		want := longest()
		slices.Sort(ends)
		for i, p := range pieces {
			p.ended = ends[i]
		}
		if got := hasLongTail(rematchEnds(pieces, 0)); got != (sigma > 1) {
			t.Errorf("sigma %g: a long tail: %v", sigma, got)
		}
		if got := longest(); math.Abs(got/want-1) > 0.25 {
			t.Errorf("sigma %g: the longest twentieth run %.1f minutes, and not %.1f", sigma, got, want)
		}
	}
}

func TestSpreadIsToldFromWhereWorkLanded(t *testing.T) {
	for _, strategy := range []string{"", "SPREAD"} {
		story := stream(30, `"runs": "90s", "strategy": "`+strategy+`"`) + `{"at": "15m"}`
		story = strings.ReplaceAll(story, `, "strategy": ""`, "")
		r, _ := record(t, `"seed": 3,`, `"running": 12, "min_workers": 12,`, story, 0)
		for _, c := range r.scenario.story {
			if c.Submit != nil && string(c.Submit.Strategy) != strategy {
				t.Fatalf("%q became %s", strategy, workIn(r))
			}
		}
	}
}

func TestARecordingStartsFromWhatStood(t *testing.T) {
	r, _ := record(t, "", `"max_workers": 2,`,
		`{"submit": {"resources": {"CPU": 4}, "count": 5, "runs": "10m"}}, {"at": "30m"}`, 5*time.Minute)
	want := "4 x {CPU: 4} at 0 for 6; 1 x {CPU: 4} at 0 for 10"
	if got := workIn(r); got != want || r.scenario.kinds["w"].running != 2 {
		t.Errorf("got %s on %d nodes", got, r.scenario.kinds["w"].running)
	}
}

func TestARecordingRepeatsItsLog(t *testing.T) {
	const burst = `{"submit": {"resources": {"CPU": 1}, "count": 24, "runs": "2m"}},`
	for name, test := range map[string]struct{ keys, nodeKeys, story string }{
		"a schedule turns by the wall clock, and prices were looked up": {
			`"settings": {"schedules": [{"days": ["mon"], "from": "09:10", "to": "09:20", "zone": "UTC",
			"set": {"node_types.w.min_workers": 4}}]},`, `"cloud_price": 2,`,
			`{"at": "1m", "fault": {"kind": "clock_jumps", "by": "2h"}},`,
		},
		"nodes were closed": {
			`"settings": {"consolidate": true, "idle_timeout_minutes": 1},`, `"price_per_hour": 1,`,
			burst + stream(60, `"runs": "70s", "strategy": "SPREAD"`),
		},
		"capacity ran out": {
			`"settings": {"backoff_max_s": 20},`, `"price_per_hour": 1,`,
			`{"fault": {"kind": "no_capacity", "for": "24m"}},` + burst,
		},
		"a leftover expired": {
			`"settings": {"leak_expiry_s": 600},`, `"price_per_hour": 1,`,
			`{"submit": {"kind": "actor", "resources": {"CPU": 1}, "job_ends": "3m"}},`,
		},
	} {
		r, real := record(t, test.keys, test.nodeKeys, test.story+`{"at": "30m"}`, 0)
		trial, err := r.Try(t.Context(), func(policy events.Policy) events.Policy { return policy }, 0, nil)
		got, want := trial.Cost["w"], real.Outcome.Cost["w"]
		if err != nil || want == 0 || math.Abs(got/want-1) > 0.05 {
			t.Errorf("%s: it costs %.3f for %.3f (%v)", name, got, want, err)
		}
	}
}

var recordedSeeds = flag.Uint64("recorded-seeds", 5, "how many random runs to record and play again")

func TestAnyLogCanBePlayedAgain(t *testing.T) {
	for seed := range *recordedSeeds {
		result, _ := Run(t.Context(), Random(seed), Options{})
		last := events.Seq(len(result.Log.Records))
		for _, from := range []events.Seq{1, last / 3, last} {
			r, err := Recorded(t.Context(), result.Log, from, last)
			if err == nil {
				_, err = r.Try(t.Context(), func(policy events.Policy) events.Policy { return policy }, 0, nil)
			}
			if err != nil {
				t.Errorf("seed %d from @%d: %v", seed, from, err)
			}
		}
	}
}

func TestATrialCountsWorkThatIsStuck(t *testing.T) {
	r, _ := record(t, "", "", `{"submit": {"resources": {"CPU": 1}, "runs": "2m"}}, {"at": "20m"}`, 0)
	for most, want := range []int{1, 0} {
		limit := func(policy events.Policy) events.Policy {
			policy.MaxWorkers = most
			return policy
		}
		trial, err := r.Try(t.Context(), limit, 0, nil)
		if err != nil || trial.Stuck != want {
			t.Errorf("with max_workers %d, %d are stuck (%v)", most, trial.Stuck, err)
		}
	}
}
