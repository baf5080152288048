// Package kuberay scales a RayCluster through the KubeRay operator, within the role that the
// operator gives its autoscaler: it reads pods, labels them, and patches the RayCluster.
package kuberay

import (
	"encoding/json"
	"errors"
	"fmt"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/events"
)

// rayCluster is the part of a ray.io/v1 RayCluster that tidelog reads.
type rayCluster struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name              string            `json:"name"`
		Namespace         string            `json:"namespace"`
		UID               string            `json:"uid"`
		ResourceVersion   string            `json:"resourceVersion"`
		Generation        int64             `json:"generation"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
		Annotations       map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Suspend           bool `json:"suspend"`
		Autoscaling       bool `json:"enableInTreeAutoscaling"`
		AutoscalerOptions struct {
			IdleTimeoutSeconds *int32 `json:"idleTimeoutSeconds"`
			UpscalingMode      string `json:"upscalingMode"`
		} `json:"autoscalerOptions"`
		Head    group   `json:"headGroupSpec"`
		Workers []group `json:"workerGroupSpecs"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Conditions         []struct {
			Type    string `json:"type"`
			Status  string `json:"status"`
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// group is a worker group, or the head group with the fields that it shares.
type group struct {
	Name               string            `json:"groupName"`
	Suspend            bool              `json:"suspend"`
	Replicas           int32             `json:"replicas"`
	MinReplicas        int32             `json:"minReplicas"`
	MaxReplicas        *int32            `json:"maxReplicas"`
	NumOfHosts         *int32            `json:"numOfHosts"`
	IdleTimeoutSeconds *int32            `json:"idleTimeoutSeconds"`
	Resources          map[string]scalar `json:"resources"`
	Labels             map[string]string `json:"labels"`
	RayStartParams     map[string]scalar `json:"rayStartParams"`
	ScaleStrategy      struct {
		WorkersToDelete []string `json:"workersToDelete"`
	} `json:"scaleStrategy"`
	Template struct {
		Spec struct {
			NodeSelector map[string]string `json:"nodeSelector"`
			Containers   []struct {
				Resources struct {
					Limits   map[string]scalar `json:"limits"`
					Requests map[string]scalar `json:"requests"`
				} `json:"resources"`
			} `json:"containers"`
		} `json:"spec"`
	} `json:"template"`
}

// scalar is a string that a manifest may also write as a bare number.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		*s = scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func decodeCluster(data []byte) (*rayCluster, error) {
	cluster := new(rayCluster)
	// Kubernetes matches keys in their exact case, and encoding/json does not.
	err := utiljson.Unmarshal(data, cluster)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return nil, fmt.Errorf("%s: found %s where the RayCluster schema has %s",
			wrong.Field, wrong.Value, wrong.Type.Kind())
	}
	if err != nil || cluster.Kind != "RayCluster" {
		return nil, errors.New("this is no RayCluster: it needs apiVersion ray.io/v1 and kind RayCluster")
	}
	return cluster, nil
}

// group returns the worker group of that name, or nil.
func (c *rayCluster) group(name string) *group {
	for i := range c.Spec.Workers {
		if c.Spec.Workers[i].Name == name {
			return &c.Spec.Workers[i]
		}
	}
	return nil
}

// suspended reports whether the operator is removing every pod, or has done so.
func (c *rayCluster) suspended() bool { return c.Spec.Suspend || c.Metadata.DeletionTimestamp != "" }

// refusal is the API server's answer to the operator's last attempt at a worker pod, or "" if it succeeded.
func (c *rayCluster) refusal() string {
	for _, condition := range c.Status.Conditions {
		failing := condition.Type == "ReplicaFailure" && condition.Status == "True"
		if failing && condition.Reason == "FailedCreateWorkerPod" {
			return condition.Message
		}
	}
	return ""
}

func (g *group) hosts() int {
	if g.NumOfHosts == nil {
		return 1
	}
	return max(1, int(*g.NumOfHosts))
}

func (g *group) maxReplicas() int {
	switch {
	case g.Suspend:
		return 0
	case g.MaxReplicas == nil:
		return events.Unlimited
	}
	return int(*g.MaxReplicas)
}

// clamp holds a number of replicas within the group's limits, as the operator does.
func (g *group) clamp(replicas int) int {
	raised := max(replicas, int(g.MinReplicas), 0)
	return min(raised, g.maxReplicas())
}

// desired is how many replicas the operator keeps up.
func (g *group) desired() int { return g.clamp(int(g.Replicas)) }

// replicasFor is how many replicas it takes to hold that many pods.
func (g *group) replicasFor(pods int) int { return (pods + g.hosts() - 1) / g.hosts() }
