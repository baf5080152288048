package projections_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// editTime is the fifth minute of the stories below. Their work ends in the twentieth, and their holds by the thirtieth.
var editTime = time.Date(2026, 3, 2, 2, 5, 0, 0, time.Local)

const busyNode = `{"submit": {"name": "job", "kind": "actor", "resources": {"CPU": 1}}},`

// aftermath is what a run did after its edit, with the time since.
type aftermath struct {
	policy           events.Policy
	removed, updated map[string]time.Duration
	reasons          map[string]events.RemovalReason
	restarted        map[string]bool
	launched, atOnce int
}

func aftermathOf(log *sim.Log) aftermath {
	a := aftermath{
		removed: map[string]time.Duration{}, updated: map[string]time.Duration{},
		reasons: map[string]events.RemovalReason{}, restarted: map[string]bool{},
	}
	state := aggregate.New()
	for _, record := range log.Records {
		commit := must(record.Open())
		state.Fold(commit)
		since := commit.Wall().Sub(editTime)
		for _, event := range commit.Events {
			switch e := event.(type) {
			case *events.ConfigChanged:
				a.policy = e.Policy
			case *events.Launch:
				if since >= 0 {
					a.launched += e.Count
				}
				if since >= 0 && since < 10*time.Second {
					a.atOnce += e.Count
				}
			case *events.Drain:
				a.restarted[state.Node(e.Node).Name()] = e.ForUpdate
			case *events.Terminate:
				a.removed[state.Node(e.Node).Name()], a.reasons[state.Node(e.Node).Name()] = since, e.Reason
			case *events.Update:
				if e.Mode == events.UpdateInPlace {
					a.updated[state.Node(e.Node).Name()] = since
				}
			}
		}
	}
	return a
}

func onTime(effect projections.Effect, after time.Duration) bool {
	const slack = 15 * time.Second
	switch effect.When {
	case commands.AtOnce:
		return after < slack
	case commands.AsBudgetAllows:
		return after > 50*time.Second && after < 15*time.Minute
	case commands.AfterGrace, commands.AfterIdleTimeout:
		return editTime.Add(after).Sub(effect.Due).Abs() < slack
	case commands.OnceIdle:
		return (after - 15*time.Minute).Abs() < slack
	}
	return (after - 25*time.Minute).Abs() < slack
}

func TestAPreviewForetellsWhatAnEditDoes(t *testing.T) {
	t.Parallel()
	const (
		four    = `"settings": {"idle_timeout_minutes": 600}, "node_types": {"w": {"resources": {"CPU": 1}, "running": 4`
		minimum = four + `, "min_workers": 4`
	)
	for name, each := range map[string]struct {
		cluster, before, edit string
		mentions              []string
	}{
		"a lower limit": {four, busyNode, `"set": {"max_workers": 0}`,
			[]string{"max_workers: 20000 -> 0", "max_workers, now", "max_workers, once it is idle\n             held by actor"}},
		"a grace": {four, busyNode, `"set": {"max_workers": 0, "over_limit_grace_s": 120}`,
			[]string{"once it is idle, or else at", "ENDS ITS WORK"}},
		"no grace at all": {four, busyNode, `"set": {"max_workers": 0, "over_limit_grace_s": 0}`, []string{"now, which ENDS ITS WORK"}},
		"a new image": {minimum, busyNode, `"edit_node_config": "w"`,
			[]string{"node_config or auth changed", "launch     1 x w", "3 x w, in the place of", "outdated, as removal_budget_percent allows"}},
		"new commands":     {`"updaters": true,` + four, busyNode, `"edit_commands": "w"`, []string{"Ray restarts, now", "Ray restarts, once it is idle"}},
		"with no restart":  {`"updaters": true, "no_restart": true,` + four, busyNode, `"edit_commands": "w"`, []string{"Ray keeps running, now"}},
		"a short timeout":  {four + `, "min_workers": 1`, "", `"set": {"idle_timeout_minutes": 8}`, []string{"if it stays idle"}},
		"a higher minimum": {four, "", `"set": {"node_types.w.min_workers": 7}`, []string{"launch     3 x w"}},
		"a higher limit": {four + `, "max_workers": 4`, `{"submit": {"name": "job", "resources": {"CPU": 1}, "count": 16}},`,
			`"set": {"node_types.w.max_workers": 20}`, []string{"launch     5 x w", "later      7 x w, as upscaling_speed"}},
		"a pin": {four, `{"at": "1m", "operator": {"action": "pin", "for": "29m"}},`, `"set": {"max_workers": 0}`, []string{"not while it is pinned"}},
		"a pause": {four, `{"at": "1m", "operator": {"action": "pause", "for": "29m", "why": "freeze"}},`, `"set": {"max_workers": 1}`,
			[]string{`"freeze"`, "not while removals are paused"}},
		"paused launches": {four, `{"at": "1m", "operator": {"action": "pause", "for": "29m"}},`, `"set": {"node_types.w.min_workers": 6}`,
			[]string{"2 x w, once launches are resumed"}},
		"an undone edit": {four, busyNode + `{"at": "1m", "set": {"max_workers": 0}},`, `"set": {"max_workers": 5}`, []string{"no longer goes as max_workers"}},
		"many nodes":     {four + "0", busyNode, `"set": {"max_workers": 0}`, []string{"terminate  29 more (w): max_workers, now", "held by"}},
		"a replica":      {four + `, "hosts": 2`, busyNode, `"set": {"max_workers": 0}`, []string{"max_workers, now", "once it is idle"}},
	} {
		t.Run(name, func(t *testing.T) {
			finish := ""
			if strings.Contains(each.before, `"job"`) {
				finish = `{"at": "20m", "finish": "job"},`
			}
			text := fmt.Sprintf(`{"start": "2026-03-02 02:00", %s}}, "story": [%s {"at": "5m", %s}, %s {"at": "40m"}]}`,
				each.cluster, each.before, each.edit, finish)
			log := must(sim.Run(t.Context(), must(sim.Parse("test", []byte(text))), sim.Options{})).Log
			really, history := aftermathOf(log), projections.New(projections.Options{Source: log})
			preview := must(history.Preview(t.Context(), projections.AtTime(editTime.Add(-time.Millisecond)), to(really.policy)))
			t.Log(preview)
			for _, mention := range each.mentions {
				if !strings.Contains(preview.String(), mention) {
					t.Errorf("it does not mention %q", mention)
				}
			}
			compareWithAftermath(t, preview, really)
		})
	}
}

func compareWithAftermath(t *testing.T, preview projections.Preview, really aftermath) {
	for _, effect := range slices.Concat(preview.Terminate, preview.TerminateLater) {
		if after, removed := really.removed[effect.Node]; !removed || really.reasons[effect.Node] != effect.Reason || !onTime(effect, after) {
			t.Errorf("%+v, but it went as %q after %s", effect, really.reasons[effect.Node], after)
		}
		delete(really.removed, effect.Node)
	}
	for _, effect := range preview.Update {
		if after, updated := really.updated[effect.Node]; !updated || really.restarted[effect.Node] != effect.RestartsRay || !onTime(effect, after) {
			t.Errorf("%+v, but it was updated after %s", effect, after)
		}
		delete(really.updated, effect.Node)
	}
	maps.DeleteFunc(really.removed, func(_ string, after time.Duration) bool { return after < 0 })
	if len(really.removed)+len(really.updated) > 0 {
		t.Errorf("it did not foresee the removals %v and the updates %v", really.removed, really.updated)
	}
	if preview.Launch["w"] != really.atOnce || preview.Launch["w"]+preview.Deferred["w"]+preview.Replacements["w"] != really.launched {
		t.Errorf("%d were launched at once, and %d in all", really.atOnce, really.launched)
	}
}

func to(policy events.Policy) projections.Edit {
	return func(events.Policy) (events.Policy, []string, error) { return policy, nil, nil }
}

func TestTheConfigInForcePreviewsNoChangeWhateverTheState(t *testing.T) {
	t.Parallel()
	unedited := func(inForce events.Policy) (events.Policy, []string, error) { return inForce, nil, nil }
	for seed := range uint64(12) {
		log := randomLog(seed)
		history := projections.New(projections.Options{Source: log})
		for seq := events.Seq(1); int(seq) < len(log.Records); seq += events.Seq(len(log.Records)/8 + 1) {
			preview := must(history.Preview(t.Context(), projections.AtSeq(seq), unedited))
			state := must(replay.StateAt(t.Context(), log, seq))
			text := preview.String()
			if !strings.Contains(text, "\nNo change") || strings.Contains(text, "has not been read since") == state.Fresh() {
				t.Errorf("seed %d at @%d:\n%s", seed, seq, text)
			}
			before := must(state.Checkpoint())
			if must(commands.PreviewOf(state, events.DefaultPolicy(), true)); !bytes.Equal(before, must(state.Checkpoint())) {
				t.Errorf("seed %d at @%d: the preview changed the state", seed, seq)
			}
		}
	}
}

func TestAPreviewLooksPastAStaleViewAndSaysSinceWhen(t *testing.T) {
	history := simulate(t, `{"start": "2026-03-02 02:00", "node_types": {"w": {"resources": {"CPU": 1}, "running": 2, "min_workers": 2}},
		"story": [{"at": "65s", "fault": {"kind": "ray_down"}}, {"at": "5m"}]}`)
	preview := must(history.Preview(t.Context(), projections.When{}, func(policy events.Policy) (events.Policy, []string, error) {
		policy.MaxWorkers = 1
		return policy, nil, nil
	}))
	if text := preview.String(); len(preview.Terminate) != 1 || slices.Contains(slices.Collect(maps.Values(preview.Kept)), "stale_view") ||
		!strings.Contains(text, "Ray has not been read since 2026-03-02 02:01:0") {
		t.Error(text)
	}
}

func TestAHostThatLeavesThePoolIsTheOneThatGoes(t *testing.T) {
	history := simulate(t, `{"node_types": {"w": {"resources": {"CPU": 1}, "running": 3}}, "story": [{"at": "1m"}]}`)
	var hosts []string
	for _, node := range must(history.Status(t.Context(), projections.When{})).Nodes {
		if node.Type == "w" {
			hosts = append(hosts, node.Node)
		}
	}
	for i, host := range hosts {
		preview := must(history.Preview(t.Context(), projections.When{}, func(policy events.Policy) (events.Policy, []string, error) {
			policy.Types = slices.Clone(policy.Types)
			policy.MaxWorkers, policy.Types[0].Pool = 2, slices.Delete(slices.Clone(hosts), i, i+1)
			return policy, nil, nil
		}))
		if got := preview.Terminate; len(got) != 1 || got[0].Node != host || got[0].Reason != events.RemovedDelisted {
			t.Errorf("without %s:\n%s", host, preview)
		}
	}
}
