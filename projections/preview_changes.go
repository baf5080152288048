package projections

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Change is one difference between two policies.
type Change struct {
	// Setting is its key in the logged policy, such as max_workers or node_types.gpu.idle_timeout.
	Setting string `json:"setting"`
	// From and To are empty where it is not set.
	From string `json:"from"`
	To   string `json:"to"`
}

// hashed says what each hash of a policy stands for. Those with no words only repeat what others tell.
var hashed = map[string]string{
	"launch_hash": "node_config or auth", "setup_hash": "commands, mounts or docker",
	"files_hash": "the contents of synced files", "recipe_hash": "", "keyless_hash": "",
}

// unknownToFirstRelease are the settings that a file may always have had, and that the first release did not log.
var unknownToFirstRelease = []string{"ray_port", "job_metadata_keys", "pool", "free"}

func changesBetween(before, after events.Policy, firstRelease bool) []Change {
	from, to := settingsOf(before), settingsOf(after)
	all := maps.Clone(from)
	maps.Copy(all, to)
	changes := []Change{}
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b setting) int {
		return cmp.Or(cmp.Compare(a.nodeType, b.nodeType), cmp.Compare(a.name, b.name))
	}) {
		meaning, isHash := hashed[key.name]
		inBoth := key.nodeType == "" || (before.Type(key.nodeType) != nil && after.Type(key.nodeType) != nil)
		switch {
		case from[key] == to[key], isHash && meaning == "":
		case firstRelease && slices.Contains(unknownToFirstRelease, key.name):
		case key.name == "name":
			changes = append(changes, Change{Setting: "node_types", From: from[key], To: to[key]})
		case inBoth:
			changes = append(changes, Change{Setting: key.String(), From: from[key], To: to[key]})
		}
	}
	return changes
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
			case key == "node_types", text == "null", text == "{}":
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
	for _, nodeType := range policy.Types {
		add(nodeType.Name, nodeType)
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
