// Package kuberay scales a RayCluster through the KubeRay operator, within the role that the operator gives its
// autoscaler: it reads pods, labels them, and patches the RayCluster.
//
// Only the KubeRay 1.5.0 operator has been run, with the stand-in kubelet that package kube describes. What it lacks
// (RayCronJob, priority, resizing in place and idle termination) is read as KubeRay's and Ray's sources define it. TPUs
// have not been tried.
package kuberay

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidelog/tidelog/events"
)

// rayCluster is the part of a ray.io/v1 RayCluster that tidelog reads.
type rayCluster struct {
	Kind     string      `json:"kind"`
	Metadata metadata    `json:"metadata"`
	Spec     clusterSpec `json:"spec"`
	Status   struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Conditions         []struct {
			Type    string `json:"type"`
			Status  string `json:"status"`
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

type metadata struct {
	Name              string            `json:"name"`
	GenerateName      string            `json:"generateName"`
	Namespace         string            `json:"namespace"`
	UID               string            `json:"uid"`
	ResourceVersion   string            `json:"resourceVersion"`
	Generation        int64             `json:"generation"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	Annotations       map[string]string `json:"annotations"`
}

type clusterSpec struct {
	Suspend           bool `json:"suspend"`
	Autoscaling       bool `json:"enableInTreeAutoscaling"`
	AutoscalerOptions struct {
		IdleTimeoutSeconds *int32 `json:"idleTimeoutSeconds"`
		UpscalingMode      string `json:"upscalingMode"`
		Env                []struct {
			Name  string `json:"name"`
			Value scalar `json:"value"`
		} `json:"env"`
		Mounts []struct {
			Name string `json:"name"`
		} `json:"volumeMounts"`
		// The form of idle termination is still changing, and only its presence matters.
		NoDriverTimeout any `json:"noDriverTimeoutSeconds"`
		IdleTermination any `json:"idleTerminationOptions"`
	} `json:"autoscalerOptions"`
	IdleTermination any     `json:"idleTerminationOptions"`
	Head            group   `json:"headGroupSpec"`
	Workers         []group `json:"workerGroupSpecs"`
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
	Priority           int32             `json:"priority"`
	Resources          map[string]scalar `json:"resources"`
	Labels             map[string]string `json:"labels"`
	RayStartParams     map[string]scalar `json:"rayStartParams"`
	ScaleStrategy      struct {
		// WorkersToDelete is kept sorted.
		WorkersToDelete []string `json:"workersToDelete"`
	} `json:"scaleStrategy"`
	Template struct {
		Metadata struct {
			Annotations map[string]scalar `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			NodeSelector map[string]string `json:"nodeSelector"`
			Resources    requirements      `json:"resources"`
			Containers   []struct {
				Resources requirements `json:"resources"`
			} `json:"containers"`
			Volumes []struct {
				Name  string `json:"name"`
				Claim struct {
					Name string `json:"claimName"`
				} `json:"persistentVolumeClaim"`
			} `json:"volumes"`
		} `json:"spec"`
	} `json:"template"`
}

type requirements struct {
	Limits   map[string]scalar `json:"limits"`
	Requests map[string]scalar `json:"requests"`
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
	if err := decode(data, cluster); err != nil {
		return nil, err
	}
	if cluster.Kind != "RayCluster" {
		return nil, errNoRayCluster
	}
	for i := range cluster.Spec.Workers {
		slices.Sort(cluster.Spec.Workers[i].ScaleStrategy.WorkersToDelete)
	}
	return cluster, nil
}

var errNoRayCluster = errors.New("this is no RayCluster: it needs apiVersion ray.io/v1 and kind RayCluster")

// decode matches keys in their exact case, as Kubernetes does and encoding/json does not.
func decode[T any](data []byte, into *T) error {
	err := utiljson.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	if wrong := proofread[T](data).wrong; wrong != nil {
		return wrong
	}
	return fmt.Errorf("the resource cannot be decoded: %w", err)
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
