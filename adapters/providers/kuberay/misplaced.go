package kuberay

import (
	"fmt"
	"maps"
	"slices"
)

// homes says where the keys that govern scaling belong. It leaves out those that a pod has too, such as priority.
var homes = map[string]string{
	"enableInTreeAutoscaling": "beside headGroupSpec",
	"autoscalerOptions":       "beside headGroupSpec",
	"workerGroupSpecs":        "beside headGroupSpec",
	"upscalingMode":           "under autoscalerOptions",
	"idleTimeoutSeconds":      "under autoscalerOptions or in a worker group",
	"minReplicas":             "in a worker group",
	"maxReplicas":             "in a worker group",
	"numOfHosts":              "in a worker group",
}

// whereItBelongs advises on a key that has no meaning where it is written, or returns "".
func whereItBelongs(key string) string {
	switch meant := sameMeaning(key, slices.Sorted(maps.Keys(homes))); meant {
	case "":
		return ""
	case key:
		return "it belongs " + homes[key]
	default:
		return fmt.Sprintf("did you mean %q? It belongs %s", meant, homes[meant])
	}
}

// misplacedCluster reports a cluster that is missing where the kind has it and is written elsewhere, or is nil.
func (s *source) misplacedCluster() *Remark {
	if s.Cluster != nil && len(s.Cluster.Head.Template.Spec.Containers) > 0 {
		return nil
	}
	found, exists := findCluster(place{}.key("spec"), s.written["spec"])
	if !exists || found.name == s.at.name {
		return nil
	}
	var message string
	switch {
	case s.Cluster != nil:
		message = fmt.Sprintf("%s.headGroupSpec is missing: a %s has its cluster in %[1]s, "+
			"so move there what is in %[3]s", s.at.name, s.kind, found.name)
	case slices.Equal(found.path, s.at.path[:min(len(found.path), len(s.at.path))]):
		message = fmt.Sprintf("%s is missing: a %s has its cluster there, "+
			"so move %s.headGroupSpec and the keys beside it", s.at.name, s.kind, found.name)
	default:
		message = fmt.Sprintf("%s is missing: a %s has its cluster there, so rename or move %s",
			s.at.name, s.kind, found.name)
	}
	return &Remark{Message: message, Path: found.path}
}

// findCluster looks for a mapping with a head group, or for a key under which some kind has its cluster.
func findCluster(at place, written any) (place, bool) {
	mapping, _ := written.(map[string]any)
	if mapping["headGroupSpec"] != nil {
		return at, true
	}
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		if found, exists := findCluster(at.key(key), mapping[key]); exists {
			return found, true
		}
		if key == "rayClusterSpec" || key == "rayClusterConfig" {
			return at.key(key), true
		}
	}
	return place{}, false
}
