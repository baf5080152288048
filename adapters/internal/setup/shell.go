package setup

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// Quote returns the text as one word of a POSIX shell, with nothing in it expanded.
func Quote(text string) string {
	quoted := shellescape.Quote(text)
	// A bare first word with "=" in it would be an assignment.
	if quoted == text && strings.Contains(text, "=") {
		return "'" + text + "'"
	}
	return quoted
}

// words joins a program and its arguments into a line of shell.
func words(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = Quote(arg)
	}
	return strings.Join(quoted, " ")
}

// inLoginShell runs a script in the shell that Ray gives commands. It is interactive because most .bashrc files
// return early otherwise, before they activate conda. The line break ends a trailing comment or here-document.
func inLoginShell(script string) string {
	const prelude = "source ~/.bashrc; export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore"
	return words("bash", "--login", "-c", "-i", prelude+" && ("+script+"\n)")
}

// environment holds variables by name.
type environment map[string]string

// before puts the variables in front of a command.
func (e environment) before(command string) string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e)) {
		script.WriteString("export " + name + "=" + Quote(e[name]) + "; ")
	}
	return script.String() + command
}

// nodeEnvironment is what every command gets: the variables of both of Ray's autoscalers.
func nodeEnvironment(headIP string, instance events.Instance, nodeType *events.NodeType) environment {
	instanceID := instance.ID
	if isFurtherHost(instance) {
		// Ray's second autoscaler knows a slice only by its own id.
		instanceID = instance.Replica
	}
	return environment{
		"RAY_HEAD_IP":                  headIP,
		"RAY_CLOUD_INSTANCE_ID":        instanceID,
		"RAY_NODE_TYPE_NAME":           nodeType.Name,
		"RAY_CLOUD_INSTANCE_TYPE_NAME": nodeType.InstanceType,
	}
}

// isFurtherHost reports whether an instance is a host of a TPU slice, other than the first.
func isFurtherHost(instance events.Instance) bool {
	return instance.Replica != "" && strings.HasPrefix(instance.ID, instance.Replica+"/")
}

// overrides are the resources and labels that `ray start` must use instead of those it detects.
func overrides(nodeType *events.NodeType, recipe *clusteryaml.NodeRecipe, instance events.Instance) environment {
	result := environment{}
	// The policy has no zeros, but "GPU: 0" must reach Ray to hide a machine's GPUs.
	resources := nodeType.Resources.Floats()
	maps.Copy(resources, recipe.Resources)
	// Work asks for this resource to get one whole slice.
	maps.DeleteFunc(resources, func(name string, _ float64) bool {
		return isFurtherHost(instance) && strings.HasPrefix(name, "TPU-") && strings.HasSuffix(name, "-head")
	})
	if text, err := json.Marshal(resources); err == nil && len(resources) > 0 {
		result["RAY_OVERRIDE_RESOURCES"] = string(text)
	}
	if text, err := json.Marshal(nodeType.Labels); err == nil && len(nodeType.Labels) > 0 {
		result["RAY_OVERRIDE_LABELS"] = string(text)
	}
	return result
}
