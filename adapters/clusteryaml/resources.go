package clusteryaml

import (
	"maps"
	"math"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/events"
)

func readResources(s section) map[string]float64 {
	amounts := map[string]float64{}
	s.each(func(entry section, name string) {
		s.checkName(entry.line(name), s.prefix+"NAME", name)
		if strings.Contains(name, ":") && entry.value(name) == nil {
			entry.refuse(name, "has no amount: put a space after the colon")
		}
		amount, _ := entry.number(name, anyNumber)
		switch {
		case amount < 0:
			entry.refuse(name, "is negative: use 0 or more")
		case amount >= events.MaxAmount.Float():
			entry.refuse(name, "is above the limit of %.3g", events.MaxAmount.Float())
		case amount > 0 && events.AmountOf(amount) == 0:
			entry.refuse(name, "is below 0.0001, the smallest amount that Ray counts")
		case amount != math.Trunc(amount) && !s.dialect.Standalone:
			entry.warn(name, "is not a whole number: tidelog takes it, but `ray up` does not")
		case name == events.Memory && amount > 0 && amount < 1<<20:
			entry.warn(name, "is counted in bytes, so this is less than 1 MiB")
		}
		for _, known := range []string{events.CPU, events.GPU, events.Memory, events.ObjectStoreMemory} {
			if name != known && strings.EqualFold(strings.TrimRight(name, "sS"), known) {
				entry.warn(name, "is a custom resource: did you mean %q?", known)
			}
		}
		amounts[name] = amount
	})
	return amounts
}

// fillResources adds what a pod's template tells. Written amounts win, zeros included.
func (l *loader) fillResources(declared declaredType, written map[string]float64) events.Resources {
	if !l.dialect.Pods {
		return events.ResourcesOf(written)
	}
	amounts := l.podResources(declared)
	maps.Copy(amounts, written)
	return events.ResourcesOf(amounts)
}

// taskMemoryShare is what Ray leaves of a node's memory after its object store.
const taskMemoryShare = 0.7

// podResources reads the first container, which runs Ray. A limit beats a request, as the container can use that much.
func (l *loader) podResources(declared declaredType) map[string]float64 {
	amounts, pod := map[string]float64{}, declared.nodeConfig
	if inner := pod.Get("pod"); inner != nil {
		pod = inner
	}
	containers := pod.Get("spec", "containers")
	if containers == nil || len(containers.Items) == 0 {
		if declared.name != l.config.Policy.HeadType {
			l.failAt(declared.entry.start, "node type %q: its pod has no spec.containers", declared.name)
		}
		return amounts
	}
	for _, bound := range []string{"requests", "limits"} {
		for _, field := range containers.Items[0].Get("resources", bound).Entries() {
			l.warnOfCurlyQuotes(field.Line, declared.entry.prefix+"a name in the container's "+bound, field.Key)
			switch {
			case field.Key == "cpu":
				amounts[events.CPU] = math.Ceil(l.quantity(declared.name, field))
			case field.Key == "memory":
				amounts[events.Memory] = math.Floor(l.quantity(declared.name, field) * taskMemoryShare)
			case strings.HasSuffix(field.Key, "gpu"):
				amounts[events.GPU] = math.Ceil(l.quantity(declared.name, field))
			}
		}
	}
	return amounts
}

// quantityForm keeps out the huge exponents on which the Kubernetes parser spends minutes.
var quantityForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\+?[0-9.]{1,30}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2})$`)
})

func (l *loader) quantity(typeName string, field tree.Field) float64 {
	text := field.Value.Scalar()
	if field.Value.Kind == tree.Int {
		text = field.Value.Literal
	}
	if quantityForm().MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil {
			return quantity.AsFloat64Slow()
		}
	}
	l.failAt(field.Line, "node type %q: the container's %s is not a Kubernetes quantity such as 2, 500m or 4Gi",
		typeName, keyText(field.Key))
	return 0
}
