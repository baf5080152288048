package observe

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// largestRecord bounds the bytes of one node or demand from Ray. A larger demand is only counted, and nothing is
// launched for it. A larger node is logged in part, as a node that the log lacked would be terminated with its work.
const largestRecord = 256 << 10

// Clip cuts an outside system's text to 1,000 bytes.
func Clip(text string) string { return clipTo(text, 1000) }

func clipTo(text string, longest int) string {
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

func boundedLife(life events.Life) events.Life {
	life.InstanceID, life.Type, life.IP = Clip(life.InstanceID), Clip(life.Type), Clip(life.IP)
	life.Total = boundedResources(life.Total)
	labels, size := events.Labels{}, 0
	for _, key := range slices.Sorted(maps.Keys(life.Labels)) {
		if more := 4 + len(key) + len(life.Labels[key]); size+more <= largestRecord/2 {
			labels[key], size = life.Labels[key], size+more
		}
	}
	if len(labels) < len(life.Labels) {
		life.Labels = labels
	}
	return life
}

func boundedResources(resources events.Resources) events.Resources {
	return resourcesWithin(resources, largestRecord/2)
}

// resourcesWithin keeps those that rules know by name, and as many others as fit in so many bytes.
func resourcesWithin(resources events.Resources, largest int) events.Resources {
	if sizeOfShape(events.Shape{Resources: resources}) <= largest {
		return resources
	}
	size := 0
	return slices.DeleteFunc(slices.Clone(resources), func(each events.Resource) bool {
		known := each.Name == events.CPU || each.Name == events.Memory || events.IsAccelerator(each.Name)
		if more := 10 + len(each.Name); known || size+more <= largest {
			size += more
			return false
		}
		return true
	})
}

// sizeOfDemand estimates the bytes that do not compress away.
func sizeOfDemand(demand events.Demand) int {
	size := 32 + len(demand.Group) + sizeOfShape(demand.Shape)
	for _, bundle := range demand.Bundles {
		size += 1 + sizeOfShape(bundle)/4
	}
	return size
}

func sizeOfShape(shape events.Shape) (size int) {
	for _, resource := range shape.Resources {
		size += 10 + len(resource.Name)
	}
	for _, selector := range shape.Selectors {
		size += 2
		for _, term := range selector {
			size += 8 + len(term.Key)
			for _, value := range term.Values {
				size += 2 + len(value)
			}
		}
	}
	return size
}
