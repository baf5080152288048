package sim

import (
	"strings"
	"testing"
	"time"
)

const oneType = `"node_types": {"w": {"resources": {"CPU": 1}}}`

func TestAFaultyScenarioIsRefusedWithThePlace(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "needs node_types and a story",
		`{"node_types": {"w": {"resources": {"CPU": 1}, "bot": "1m"}}, "story": [{}]}`:    "a type also takes boot",
		`{"node_types": {"w": {"resources": {"CPU": 1}, "running": 1e9}}, "story": [{}]}`: "node_types.w: running",
		`{` + oneType + `, "story": [{"at": "2m"}, {"at": "1m"}]}`:                        "entry 2: at: the entries must be in order",
		`{` + oneType + `, "story": [{"at": "9999h"}]}`:                                   "not a length of time up to",
		`{` + oneType + `, "story": [{"submit": {"count": 99999999}}]}`:                   "count: write a number from 1 to",
		`{` + oneType + `, "story": [{"fault": {"kind": "gremlins"}}]}`:                   "no kind of fault",
		`{` + oneType + `, "story": [{"expect": {"kept": {"bussy": 0}}}]}`:                `kept: "bussy" is none of [head `,
		`{` + oneType + `, "story": [{"expect": {"removed": {"idel": 0}}}]}`:              `removed: "idel" is none of [idle `,
		`{` + oneType + `, "story": [{"expect": {"waiting": {"idle": 0}}}]}`:              `waiting: "idle" is none of [fits_existing `,
		`{` + oneType + `, "story": [{"expect": {"launched_of": {"x": 0}}}]}`:             `launched_of: "x" is none of [w]`,
		`{` + oneType + `, "story": [{"submit": {"resources": {"CPU:2": null}}}]}`:        `"CPU:2" has no value`,
		`{` + oneType + `, "story": [{"finish": "train"}]}`:                               `no work named "train"`,
		`{` + oneType + `, "story": [{"expect": {"workers": "few"}}]}`:                    "is not a count",
	} {
		if _, err := Parse("test", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestMistakesInTheWorldAreRefused(t *testing.T) {
	withType := func(keys string) string {
		return `{"node_types": {"w": {"resources": {"CPU": 1}, ` + keys + `}}, "story": [{}]}`
	}
	withEntry := func(entry string) string { return `{` + oneType + `, "story": [{` + entry + `}]}` }
	for _, c := range []struct{ text, want string }{
		{withType(`"hosts": 2, "running": 3`), "not whole replicas"},
		{withType(`"stock": 1, "running": 2`), "stock: write 2 or more"},
		{withType(`"ignores_whole": true`), "needs a stock"},
		{withType(`"shows": {"CPU": 2}`), `shows: unknown key "CPU"`},
		{withType(`"shows": {"resources": {"CPU": 0}}`), "give it resources"},
		{withEntry(`"submit": {"resources": {"GPU": 1.5}}`), "a fraction of one GPU"},
		{withEntry(`"submit": {"name": "a", "namespace": "ns"}`), "only an actor or a placement_group"},
		{withEntry(`"submit": {"runs": "1s", "owns": {"kind": "actor", "job": "j"}}`), "belongs to its owner's job"},
		{withType(`"cloud_price": -1`), "cloud_price cannot be negative"},
		{withType(`"spot": true`), "so it needs one"},
		{withEntry(`"submit": {"strategy": "PACK"}`), "tasks and actors take only SPREAD"},
		{withEntry(`"stock": {"x": 1}`), `there is no node type "x"`},
		{withEntry(`"stock": {"w": -1}`), "stock: w: write 0 or more"},
		{withEntry(`"fault": {"kind": "drained", "ends": true}`), "needs by"},
		{withEntry(`"operator": {"action": "pin", "within": "1m"}`), "within goes with a remove"},
		{withEntry(`"operator": {"action": "pin", "kept": "bussy"}`), `kept: "bussy" is none of [head `},
		{withEntry(`"submit": {"hide_selector": true}`), "no label_selector to hide"},
		{withEntry(`"submit": {"owns": {"kind": "actor"}}`), "only a task with runs"},
		{withEntry(`"submit": {"runs": "1s", "owns": {}}`), "write actor or objects"},
		{withEntry(`"fault": {"kind": "dies_after_joining"}`), "needs by"},
		{withEntry(`"fault": {"kind": "wrong_ray", "times": 1}`), "limit it with for"},
		{withEntry(`"operator": {"action": "pin", "only": "launches"}`), "goes with a pause"},
		{`{"no_restart": true, ` + oneType + `, "story": [{}]}`, "needs updaters"},
	} {
		if _, err := Parse("test", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzScenario(f *testing.F) {
	f.Add(`{"updaters": true, "settings": {"max_workers": 3}, "node_types": {"w": {"resources": {"CPU": 1}, "hosts": 2, "boot": "1s", "running": 1}}, "story": [
		{"submit": {"name": "a", "kind": "placement_group", "count": 2, "runs": "1s"}, "fault": {"kind": "short_grant", "times": 1, "grant": 1}},
		{"at": "9s", "finish": "a", "request": [{"count": 1}], "operator": {"action": "pin"}, "expect": {"workers": "at most 3"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		scenario, err := Parse("test", []byte(text))
		if err != nil || scenario.length() > time.Minute || scenario.policy.MaxWorkers > 10 {
			return
		}
		if _, err := Run(t.Context(), scenario, Options{}); err != nil {
			t.Errorf("a scenario that was accepted cannot be played: %v", err)
		}
	})
}
