package advice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/events"
)

// Settings are new values, by the names that [events.Policy.Set] takes.
type Settings map[string]int

// OfType names a setting of a node type.
func OfType(nodeType, setting string) string { return "node_types." + nodeType + "." + setting }

// Argument writes a setting for `replay --set`.
func Argument(key string, value int) string { return shellescape.Quote(fmt.Sprint(key, "=", value)) }

// Reach reports whether the settings have all of some others, and none at a lower value.
func (s Settings) Reach(others Settings) bool {
	for key, value := range others {
		if own, has := s[key]; !has || own < value {
			return false
		}
	}
	return true
}

// In words the edit as a cluster's own config takes it.
func (s Settings) In(policy *events.Policy) string {
	var edits []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if edit := place(policy, key, s[key]); edit != "" && !slices.Contains(edits, edit) {
			edits = append(edits, edit)
		}
	}
	return "set " + strings.Join(edits, " and ")
}

func place(policy *events.Policy, key string, value int) string {
	nodeType, setting := "", key
	if rest, perType := strings.CutPrefix(key, "node_types."); perType {
		dot := strings.LastIndexByte(rest, '.')
		nodeType, setting = rest[:dot], rest[dot+1:]
	}
	if policy.Provider == "kuberay" {
		return placeInRayCluster(policy.Type(nodeType), key, setting, value)
	}
	limit := setting == "max_workers" || setting == "min_workers"
	switch {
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
