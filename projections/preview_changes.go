package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Change is one difference between two policies.
type Change struct {
	// Setting is its key in the logged policy, such as max_workers or node_types.gpu.idle_timeout.
	Setting string `json:"setting"`
	// From and To are empty where it is not set.
	From string `json:"from"`
	To   string `json:"to"`
}

// hashed says what each hash of a policy stands for. Those with "" are not shown, as they only repeat another.
var hashed = map[string]string{
	"launch_hash": "node_config or auth", "setup_hash": "commands, mounts or docker",
	"files_hash": "the contents of synced files", "recipe_hash": "the provider section or another part of the recipe",
	"keyless_hash": "", "bare_hash": "",
}

// ofRecipe are the settings that recipe_hash covers too. If one of them changes, the change of recipe_hash is not
// shown.
var ofRecipe = []string{
	"name", "launch_hash", "setup_hash", "pool", "cache_stopped_nodes", "updaters", "check_liveness", "check_outdated",
}

// unknownToFirstRelease are the settings that a file may always have had, and that the first release did not log.
var unknownToFirstRelease = []string{"ray_port", "job_metadata_keys", "pool", "cache_stopped_nodes"}

// A difference is a setting with its two values, which are empty where it is not set.
type difference struct {
	setting
	from, to string
}

// differences is the one comparison of policies, for previews and for the timeline.
func differences(before, after events.Policy, firstRelease bool) (found []difference) {
	from, to := settingsOf(before), settingsOf(after)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b setting) int {
		return cmp.Or(cmp.Compare(a.nodeType, b.nodeType), cmp.Compare(a.name, b.name))
	}) {
		meaning, isHash := hashed[key.name]
		inBoth := key.nodeType == "" || (before.Type(key.nodeType) != nil && after.Type(key.nodeType) != nil)
		switch {
		case from[key] == to[key], isHash && meaning == "":
		case firstRelease && slices.Contains(unknownToFirstRelease, key.name):
		case firstRelease && key.name == "price_per_hour" && from[key] == "" && to[key] == "0":
		case key.name == "launch_hash" && after.OnlyRehashes(&before, key.nodeType):
		case key.name == "name" || inBoth:
			found = append(found, difference{key, from[key], to[key]})
		}
	}
	if slices.ContainsFunc(found, func(d difference) bool { return slices.Contains(ofRecipe, d.name) }) {
		return slices.DeleteFunc(found, func(d difference) bool { return d.name == "recipe_hash" })
	}
	return found
}

func changesBetween(before, after events.Policy, firstRelease bool) []Change {
	changes := []Change{}
	for _, each := range differences(before, after, firstRelease) {
		change := Change{Setting: each.String(), From: each.from, To: each.to}
		if each.name == "name" {
			change.Setting = "node_types"
		}
		changes = append(changes, change)
	}
	return changes
}

// narrate puts a difference into the few words of a timeline.
func (d difference) narrate() string {
	const longestValue = 100
	name := words.Join(" ", d.nodeType, d.name)
	switch {
	case d.name == "name" && d.from == "":
		return d.to + " added"
	case d.name == "name":
		return d.from + " removed"
	case d.name == "launch_hash":
		return d.nodeType + " node_config"
	case d.name == "setup_hash":
		return d.nodeType + " mounts or commands"
	case hashed[d.name] != "":
		return hashed[d.name]
	case max(len(d.from), len(d.to)) > longestValue:
		return name
	}
	return name + " " + cmp.Or(d.from, "none") + " to " + cmp.Or(d.to, "none")
}

type setting struct{ nodeType, name string }

func (s setting) String() string {
	if s.nodeType == "" {
		return s.name
	}
	return "node_types." + s.nodeType + "." + s.name
}

// settingsOf goes by a policy's JSON, so that it misses no setting.
func settingsOf(policy events.Policy) map[setting]string {
	settings := map[setting]string{}
	add := func(nodeType string, value any) {
		var fields map[string]json.RawMessage
		data, _ := json.Marshal(value) // a policy always encodes
		_ = json.Unmarshal(data, &fields)
		for key, raw := range fields {
			name, isSpan := strings.CutSuffix(key, "_ns")
			text := strings.Trim(string(raw), `"`)
			number, _ := strconv.ParseInt(text, 10, 64)
			switch {
			case key == "node_types", key == "free", text == "null", text == "{}":
				continue
			case isSpan:
				text = time.Duration(number).String()
			case number == events.Unlimited:
				text = "unlimited"
			}
			settings[setting{nodeType, name}] = text
		}
	}
	add("", policy)
	var headroom, schedules []string
	for _, each := range policy.Headroom {
		headroom = append(headroom, fmt.Sprintf("%d x %s", each.Count, each.Resources))
	}
	for _, each := range policy.Schedules {
		schedules = append(schedules, each.String()+" "+each.Changes())
	}
	settings[setting{name: "headroom"}] = strings.Join(headroom, ", ")
	settings[setting{name: "schedules"}] = strings.Join(schedules, "; ")
	for _, nodeType := range policy.Types {
		add(nodeType.Name, nodeType)
		if nodeType.Free {
			settings[setting{nodeType.Name, "price_per_hour"}] = "0"
		}
	}
	return settings
}

func (c Change) String() string {
	name := c.Setting[strings.LastIndex(c.Setting, ".")+1:]
	switch meaning := hashed[name]; {
	case meaning != "":
		return c.Setting + ": " + meaning + " changed"
	case c.Setting == "node_types" && c.From == "":
		return "node type " + c.To + " is new"
	case c.Setting == "node_types":
		return "node type " + c.From + " is gone"
	}
	return c.Setting + ": " + cmp.Or(c.From, "not set") + " -> " + cmp.Or(c.To, "not set")
}
