package kuberay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// The keys whose loss changes what a cluster costs. The API server drops a misspelt one, often without a word.
var (
	groupKeys  = []string{"replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds"}
	optionKeys = []string{"idleTimeoutSeconds", "upscalingMode"}
)

// warnOfMisspellings looks only for near misses, as each version of KubeRay has keys of its own.
func (d *derivation) warnOfMisspellings(manifest []byte) {
	var raw struct {
		Spec struct {
			AutoscalerOptions map[string]json.RawMessage
			WorkerGroupSpecs  []map[string]json.RawMessage
		}
	}
	if json.Unmarshal(manifest, &raw) != nil {
		return
	}
	check := func(place string, written map[string]json.RawMessage, known []string) {
		for _, key := range slices.Sorted(maps.Keys(written)) {
			if meant := clusteryaml.Suggest(key, known); meant != "" && !slices.Contains(known, key) && written[meant] == nil {
				d.warn("%s: %q is ignored; did you mean %q?", place, key, meant)
			}
		}
	}
	check("spec.autoscalerOptions", raw.Spec.AutoscalerOptions, optionKeys)
	for i, group := range raw.Spec.WorkerGroupSpecs {
		check(fmt.Sprintf("spec.workerGroupSpecs[%d]", i), group, groupKeys)
	}
}
