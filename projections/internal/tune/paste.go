package tune

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
)

// paste returns settings as the lines of a cluster's own kind of config.
func paste(s Settings, policy events.Policy) []string {
	if policy.Provider == "kuberay" {
		return pasteRayCluster(s, policy)
	}
	var top, own []string
	types := sections{}
	for _, key := range s.keys() {
		nodeType, setting := advice.SplitKey(key)
		line := setting + ": " + s.text(key)
		switch {
		case key == idleMinutes, setting == minWorkers && policy.Provider == "local":
			top = append(top, line)
		case nodeType != "":
			types = types.plus(yamlWord(nodeType)+":", line)
		default:
			own = append(own, line)
		}
	}
	return slices.Concat(top, under("available_node_types:", types), under("provider:", under("tidelog:", own)))
}

func pasteRayCluster(s Settings, policy events.Policy) []string {
	var options, own []string
	groups := sections{}
	for _, key := range s.keys() {
		nodeType, setting := advice.SplitKey(key)
		group, changed := "- groupName: "+yamlWord(nodeType), s.apply(policy)
		switch setting {
		case idleMinutes:
			options = append(options, fmt.Sprintf("idleTimeoutSeconds: %.0f", changed.IdleTimeout.Seconds()))
		case idleSeconds:
			groups = groups.plus(group, "idleTimeoutSeconds: "+s.text(key))
		case minWorkers:
			t := changed.Type(nodeType)
			groups = groups.plus(group, fmt.Sprint("minReplicas: ", t.MinWorkers/max(1, t.Hosts)))
		default:
			own = append(own, setting+": "+s.text(key))
		}
	}
	return slices.Concat(
		under("metadata:", under("annotations:", under("tidelog/settings: |", own))),
		under("spec:", slices.Concat(under("autoscalerOptions:", options), under("workerGroupSpecs:", groups))),
	)
}

// sections are lines under headings.
type sections []string

// plus adds a line under a heading, which is the last one or a new one.
func (s sections) plus(heading, line string) sections {
	if !slices.Contains(s, heading) {
		s = append(s, heading)
	}
	return append(s, "  "+line)
}

// under indents lines below a heading. Without any there is no heading either.
func under(heading string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	all := []string{heading}
	for _, line := range lines {
		all = append(all, "  "+line)
	}
	return all
}

func headroomText(list []events.Headroom) string {
	var entries []string
	for _, each := range list {
		var amounts []string
		for _, r := range each.Resources {
			amounts = append(amounts, yamlWord(r.Name)+": "+r.Amount.String())
		}
		entries = append(entries, fmt.Sprintf("{resources: {%s}, count: %d}", strings.Join(amounts, ", "), each.Count))
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	yamlValue = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// yamlWord quotes a name that YAML would read as something else.
func yamlWord(name string) string {
	if plainWord.MatchString(name) && !yamlValue.MatchString(name) {
		return name
	}
	return strconv.Quote(name)
}
