package kuberay

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidelog/tidelog/adapters/internal/tpu"
	"github.com/tidelog/tidelog/events"
)

var (
	// gpuKey matches the Kubernetes resources that the operator passes to Ray as GPUs.
	gpuKey = regexp.MustCompile(`(?i)gpu$|nvidia\.com/mig-\d+g\.\d+gb$`)
	// hugeExponent matches quantities that would take the parser minutes.
	hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

	containerResources = map[string]string{
		"cpu": events.CPU, "memory": events.Memory, "google.com/tpu": tpu.Resource,
		"aws.amazon.com/neuroncore": "neuron_cores",
	}
	startParamResources = map[string]string{"num-cpus": events.CPU, "num-gpus": events.GPU, "memory": events.Memory}
)

// rayResources takes each resource from the first place that has it: the group's resources,
// rayStartParams, the first container's limits, its requests, and the same of the pod. An explicit zero counts.
func (g *group) rayResources(at place, warn func(*Remark)) (map[string]float64, *Remark) {
	container, pod := g.Template.Spec.Containers[0].Resources, g.Template.Spec.Resources
	inContainer := at.within("template", "spec", "containers", "0", "resources")
	inPod, inParams := at.within("template", "spec", "resources"), at.within("rayStartParams")
	custom, err := g.customResources()
	if err != nil {
		return nil, inParams.within("resources").remark("%v", err)
	}
	found := map[string]float64{}
	for _, source := range []struct {
		place  string
		at     place
		values map[string]scalar
		name   func(key string) string
	}{
		{"resources", at.within("resources"), g.Resources, groupResource},
		{"rayStartParams", inParams, g.RayStartParams, func(key string) string { return startParamResources[key] }},
		{"rayStartParams.resources", inParams.within("resources"), custom, func(key string) string { return key }},
		{"the first container's limits", inContainer.within("limits"), container.Limits, containerResource},
		{"the first container's requests", inContainer.within("requests"), container.Requests, containerResource},
		{"the pod's limits", inPod.within("limits"), pod.Limits, containerResource},
		{"the pod's requests", inPod.within("requests"), pod.Requests, containerResource},
	} {
		for _, key := range slices.Sorted(maps.Keys(source.values)) {
			name := source.name(key)
			if name == "" {
				continue
			}
			// The operator rounds up the resources that have a flag of their own, and no others.
			roundUp := name == events.CPU || name == events.GPU || name == events.Memory
			amount, err := quantity(source.values[key], roundUp)
			if err != nil {
				return nil, source.at.within(key).remark("%s: %q: %v", source.place, key, err)
			}
			if len(g.Resources) > 0 && strings.HasPrefix(source.place, "rayStartParams") {
				warn(source.at.within(key).remark("%s sets %q beside the group's resources, "+
					"which the operator refuses: keep one of the two", source.place, key))
			}
			// A limit such as amd.com/gpu: 0 must not hide nvidia.com/gpu: 1.
			if _, taken := found[name]; !taken && (amount > 0 || !strings.Contains(key, "/")) {
				found[name] = amount
			}
		}
	}
	if _, known := found[events.CPU]; !known {
		return nil, inContainer.remark("the number of CPUs is unknown: " +
			"set rayStartParams.num-cpus, or a cpu limit on the first container")
	}
	if found[tpu.Resource] > 0 {
		if head, known := tpuHead(g.Template.Spec.NodeSelector); known {
			found[head] = 1
		} else {
			warn(at.within("template", "spec", "nodeSelector").remark(
				"the nodeSelector names no known gke-tpu-accelerator and gke-tpu-topology, " +
					"so demand for a TPU-…-head resource launches nothing"))
		}
	}
	return found, nil
}

func groupResource(key string) string {
	switch {
	case strings.EqualFold(key, events.CPU):
		return events.CPU
	case strings.EqualFold(key, events.Memory):
		return events.Memory
	case gpuKey.MatchString(key):
		return events.GPU
	}
	return key
}

func containerResource(key string) string {
	if gpuKey.MatchString(key) {
		return events.GPU
	}
	return containerResources[key]
}

// customResources reads rayStartParams.resources, which is JSON quoted for a shell.
func (g *group) customResources() (map[string]scalar, error) {
	text := strings.TrimSpace(string(g.RayStartParams["resources"]))
	if text == "" {
		return nil, nil
	}
	var custom map[string]scalar
	if json.Unmarshal([]byte(strings.ReplaceAll(strings.Trim(text, `"'`), `\`, "")), &custom) != nil {
		return nil, errors.New(`rayStartParams.resources is not quoted JSON: write it as '"{\"Custom\": 1}"'`)
	}
	return custom, nil
}

func quantity(text scalar, roundUp bool) (float64, error) {
	if len(text) <= 64 && !hugeExponent.MatchString(string(text)) {
		parsed, err := resource.ParseQuantity(string(text))
		if err == nil && parsed.Sign() >= 0 {
			if roundUp {
				parsed.RoundUp(0)
			}
			return parsed.AsFloat64Slow(), nil
		}
	}
	return 0, fmt.Errorf("%.64q is no quantity such as 2, 500m or 4Gi", text)
}

// tpuHead names the resource that Ray gives one host of a TPU slice, such as TPU-v4-16-head.
func tpuHead(selector map[string]string) (string, bool) {
	const prefix = "cloud.google.com/gke-tpu-"
	slice, known := tpu.OfTopology(selector[prefix+"accelerator"], selector[prefix+"topology"])
	return tpu.HeadResource(slice.Type()), known
}
