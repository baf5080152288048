package pods

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

const (
	// selfLabel is unique to a pod, for its service to select.
	selfLabel = "ray-node-uuid"
	// longestName keeps a pod's name fit for a host name, a label and a service.
	longestName = 63
)

var notInName = regexp.MustCompile(`[^a-z0-9-]+`)

// A template is a node_config: a pod, or a pod with a service and an ingress of its own.
type template struct {
	Pod     json.RawMessage `json:"pod"`
	Service json.RawMessage `json:"service"`
	Ingress json.RawMessage `json:"ingress"`
}

func parseTemplate(nodeConfig json.RawMessage) (template, error) {
	var t template
	if utiljson.Unmarshal(nodeConfig, &t) != nil || t.Pod == nil {
		t = template{Pod: nodeConfig}
	}
	for _, part := range []*json.RawMessage{&t.Service, &t.Ingress} {
		if len(object(*part).Object) == 0 {
			*part = nil
		}
	}
	if t.container() == "" {
		return template{}, &events.Problem{
			Class: events.ProblemConfig, Code: "Invalid", Message: "node_config is no pod",
			Fix: "give it spec.containers, each with a name",
		}
	}
	return t, nil
}

// object decodes a fresh copy of one part. What is no JSON object counts as empty.
func object(part json.RawMessage) *unstructured.Unstructured {
	var fields map[string]any
	if utiljson.Unmarshal(part, &fields) != nil || fields == nil {
		fields = map[string]any{}
	}
	return &unstructured.Unstructured{Object: fields}
}

// container names the one that runs Ray. Admission may put a sidecar before it in the pod itself.
func (t template) container() string {
	var pod struct {
		Spec struct {
			Containers []struct {
				Name string `json:"name"`
			} `json:"containers"`
		} `json:"spec"`
	}
	if utiljson.Unmarshal(t.Pod, &pod) != nil || len(pod.Spec.Containers) == 0 {
		return ""
	}
	return pod.Spec.Containers[0].Name
}

// podName is the template's prefix, 48 bits of the launch's id, and the index within the launch.
func (t template) podName(worker raytags.Worker, index int) string {
	pod := object(t.Pod)
	prefix := cmp.Or(pod.GetGenerateName(), pod.GetName(), raytags.NodeName(worker.Cluster, raytags.KindWorker))
	prefix = cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(prefix), "-"), "-"), "ray")
	suffix := fmt.Sprintf("-%s-%d", hex.EncodeToString(worker.Launch[:6]), index)
	return prefix[:min(len(prefix), longestName-len(suffix))] + suffix
}

// indexOf reads back the index in a name of podName's.
func indexOf(name string) int {
	index, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	return index
}

func (t template) podFor(name string, worker raytags.Worker) *unstructured.Unstructured {
	pod := named(t.Pod, "v1", "Pod", name)
	// A label that is no string is left in, for the API server to refuse.
	labels, _, _ := unstructured.NestedMap(pod.Object, "metadata", "labels")
	all := map[string]any{}
	maps.Copy(all, labels)
	for key, value := range worker.Tags() {
		// Only ray-node-name can be too long, and nothing reads it.
		all[key] = strings.TrimRight(value[:min(len(value), longestName)], "-_.")
	}
	all[selfLabel] = name
	_ = unstructured.SetNestedMap(pod.Object, all, "metadata", "labels")
	return pod
}

func (t template) serviceFor(pod kube.Pod) *unstructured.Unstructured {
	service := ownedBy(pod, named(t.Service, "v1", "Service", pod.Name))
	_ = unstructured.SetNestedStringMap(service.Object, map[string]string{selfLabel: pod.Name}, "spec", "selector")
	return service
}

func (t template) ingressFor(pod kube.Pod) *unstructured.Unstructured {
	part := bytes.ReplaceAll(t.Ingress, []byte("${RAY_POD_NAME}"), []byte(pod.Name))
	return ownedBy(pod, named(part, cmp.Or(object(part).GetAPIVersion(), "networking.k8s.io/v1"), "Ingress", pod.Name))
}

func named(part json.RawMessage, apiVersion, kind, name string) *unstructured.Unstructured {
	result := object(part)
	if _, isMap := result.Object["metadata"].(map[string]any); !isMap {
		delete(result.Object, "metadata")
	}
	result.SetAPIVersion(apiVersion)
	result.SetKind(kind)
	result.SetName(name)
	result.SetGenerateName("")
	result.SetNamespace("")
	return result
}

func ownedBy(pod kube.Pod, dependent *unstructured.Unstructured) *unstructured.Unstructured {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: types.UID(pod.UID)}
	dependent.SetOwnerReferences([]metav1.OwnerReference{owner})
	return dependent
}
