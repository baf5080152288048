package advice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/events"
)

// Settings are new values, by the names that [events.Policy.Set] takes. 1 stands for true.
type Settings map[string]int

// OfType names a setting of a node type.
func OfType(nodeType, setting string) string { return "node_types." + nodeType + "." + setting }

// SplitKey returns the type that a key names, or "", and the setting.
func SplitKey(key string) (nodeType, setting string) {
	rest, perType := strings.CutPrefix(key, "node_types.")
	if !perType {
		return "", key
	}
	dot := strings.LastIndexByte(rest, '.')
	return rest[:dot], rest[dot+1:]
}

// Argument writes a setting for `replay --set`.
func Argument(key string, value int) string { return shellescape.Quote(fmt.Sprint(key, "=", value)) }

// Reach reports whether s has every key of others, with at least the same value.
func (s Settings) Reach(others Settings) bool {
	for key, value := range others {
		if own, has := s[key]; !has || own < value {
			return false
		}
	}
	return true
}

// In says where to make these settings in the cluster's kind of config.
func (s Settings) In(policy *events.Policy) string {
	var edits []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if edit := place(policy, key, s[key]); edit != "" && !slices.Contains(edits, edit) {
			edits = append(edits, edit)
		}
	}
	keys := slices.Collect(maps.Keys(s))
	if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "max_resources.") }) {
		keys = append(keys, "max_resources")
	}
	text := "set " + strings.Join(edits, " and ")
	if schedule := Scheduler(policy, keys...); schedule != nil {
		text += fmt.Sprintf(" (or, for its hours, in the schedule %s, which overrides that)", schedule)
	}
	return text
}

func place(policy *events.Policy, key string, value int) string {
	nodeType, setting := SplitKey(key)
	if policy.Provider == "kuberay" {
		return placeInRayCluster(policy.Type(nodeType), key, setting, value)
	}
	limit := setting == "max_workers" || setting == "min_workers"
	resource, capped := strings.CutPrefix(key, "max_resources.")
	switch {
	case capped:
		return fmt.Sprintf("`%s: %d` under provider.tidelog.max_resources", resource, value)
	case key == "consolidate":
		return fmt.Sprintf("`consolidate: %t` under provider.tidelog", value != 0)
	case limit && (nodeType == "" || policy.Provider == "local"):
		return fmt.Sprintf("the top-level `%s: %d`", setting, value)
	case limit || setting == "idle_timeout_s":
		return fmt.Sprintf("`%s: %d` under available_node_types.%s", setting, value, nodeType)
	case nodeType == "":
		return fmt.Sprintf("`%s: %d` under provider.tidelog", setting, value)
	}
	return fmt.Sprintf("`%s: %d` under provider.tidelog.node_types.%s", setting, value, nodeType)
}

func placeInRayCluster(group *events.NodeType, key, setting string, value int) string {
	field, native := map[string]string{
		"max_workers": "maxReplicas", "min_workers": "minReplicas", "idle_timeout_s": "idleTimeoutSeconds",
	}[setting]
	switch {
	case key == "consolidate":
		return fmt.Sprintf("`consolidate: %t` in the tidelog/settings annotation", value != 0)
	case !native:
		return fmt.Sprintf("%s to %d in the tidelog/settings annotation", key, value)
	case group == nil:
		// The cluster's limit is the sum of the groups'.
		return ""
	case setting != "idle_timeout_s":
		hosts := max(1, group.Hosts)
		value = (value + hosts - 1) / hosts
	}
	return fmt.Sprintf("`%s: %d` in worker group %s", field, value, group.Name)
}
