package projections_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func TestAPreviewCountsTheStoppedWorkersThatAnEditEnds(t *testing.T) {
	const image, pause = `{"at": "1m", "edit_node_config": "w"},`, `{"at": "1m", "operator": {"action": "pause"}},`
	newImage := func(p *events.Policy) { p.Types[0].LaunchHash += "'" }
	for name, each := range map[string]struct {
		before     string
		edit       func(*events.Policy)
		text, json string
	}{
		"a new image": {"", newImage, "\n\nterminate  6 stopped workers (w): outdated, at 2026-03-02 02:0",
			`"sweep":[{"type":"w","prospect":"outdated","count":6,"instances":["i-w-stopped-1",`},
		"a new name": {"", func(p *events.Policy) { p.Types[0].Name = "x" }, "6 stopped workers (w): type_gone", `"when":"sweep_grace"`},
		"no reuse": {"", func(p *events.Policy) { _ = json.Unmarshal([]byte(`{"cache_stopped_nodes": false}`), p) },
			"6 stopped workers (w): reuse_off", `"setting":"cache_stopped_nodes"`},
		"a pause":       {pause, newImage, "outdated, not while removals are paused", `"when":"once_resumed"`},
		"another limit": {"", func(p *events.Policy) { p.MaxWorkers = 3 }, "No node is", `"sweep":[],"sweep_spared":[]`},
		"an earlier edit": {image, func(*events.Policy) {},
			"With or without an edit:\nterminate  6 stopped workers (w): outdated, at 2026-03-02 02:06:0", `"anyway":true`},
		"an undone edit": {image, func(p *events.Policy) { p.Types[0].LaunchHash = strings.TrimSuffix(p.Types[0].LaunchHash, "'") },
			"spare      6 stopped workers (w): no longer terminated as outdated", `"sweep":[],"sweep_spared":[{`},
	} {
		history := simulate(t, `{"start": "2026-03-02 02:00", "node_types": {"w": {"resources": {"CPU": 1}, "stopped": 6}},
			"story": [`+each.before+`{"at": "3m"}]}`)
		preview := must(history.Preview(t.Context(), projections.When{}, func(policy events.Policy) (events.Policy, []string, error) {
			policy.Types = slices.Clone(policy.Types)
			each.edit(&policy)
			return policy, nil, nil
		}))
		if data := string(must(json.Marshal(preview))); !strings.Contains(preview.String(), each.text) || !strings.Contains(data, each.json) {
			t.Errorf("%s:\n%s\n%s", name, preview, data)
		}
	}
}

func TestEveryFieldOfAPolicyIsNamedWhenItChanges(t *testing.T) {
	fresh := func() *events.Policy { return &events.Policy{Types: []events.NodeType{{Name: "w"}}} }
	state := after(&events.ConfigChanged{Policy: *fresh()})
	unedited, _ := projections.Narrate(state, &events.ConfigChanged{Policy: *fresh()})
	for _, part := range []func(*events.Policy) any{
		func(p *events.Policy) any { return p }, func(p *events.Policy) any { return &p.Types[0] },
	} {
		for i := range reflect.TypeOf(part(fresh())).Elem().NumField() {
			policy := fresh()
			fields := reflect.ValueOf(part(policy)).Elem()
			fill(fields.Field(i))
			text, _ := projections.Narrate(state, &events.ConfigChanged{Policy: *policy})
			// These two change only along with the launch hash.
			name := fields.Type().Field(i).Name
			if text == unedited && name != "KeylessHash" && name != "BareHash" {
				t.Errorf("%s gives %q", name, text)
			}
		}
	}
}

func fill(value reflect.Value) {
	if value.Type() == reflect.TypeFor[events.Resources]() {
		value.Set(reflect.ValueOf(events.ResourcesOf(map[string]float64{"x": 1})))
		return
	}
	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(true)
	case reflect.String:
		value.SetString("x")
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Struct:
		fill(value.Field(0))
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("x"), reflect.Zero(value.Type().Elem()))
	default:
		value.SetInt(1)
	}
}
