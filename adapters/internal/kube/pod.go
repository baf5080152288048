package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidelog/tidelog/events"
)

// pageSize bounds the JSON held at once. A pod's is 10 to 20 kB, of which a Pod keeps under one.
const pageSize = 250

// Pod is what tidelog keeps of a pod.
type Pod struct {
	Name, UID, IP string
	Labels        map[string]string
	Created       time.Time
	// Deleting means that its deletion has been asked for, and Removed that it no longer exists.
	Deleting, Removed bool
	// graceEnds is when the kubelet will kill it, if it is being deleted and Ray's container still runs.
	graceEnds time.Time
	// Version rises with each change, and is 0 if it is not known.
	Version uint64

	State     events.InstanceState
	Problem   events.Problem
	Preempted bool
	// Gated means that it has scheduling gates, by which a queue such as Kueue holds it.
	Gated bool
	// EndedMS is when it ended, as Unix time in milliseconds, or 0.
	EndedMS int64
}

// Alive reports whether the pod runs, or may yet do so.
func (p Pod) Alive() bool {
	return p.State == events.InstancePending || p.State == events.InstanceRunning
}

// Describe adds what Kubernetes knows to an instance whose identity comes from the pod's labels.
func (p Pod) Describe(instance events.Instance) events.Instance {
	instance.ID, instance.IP, instance.StartedMS = p.Name, p.IP, p.Created.UnixMilli()
	instance.State, instance.Problem, instance.Preempted = p.State, p.Problem, p.Preempted
	instance.EndedMS, instance.Gated = p.EndedMS, p.Gated
	return instance
}

type podJSON struct {
	Metadata struct {
		Name              string            `json:"name"`
		UID               string            `json:"uid"`
		Version           string            `json:"resourceVersion"`
		Labels            map[string]string `json:"labels"`
		CreationTimestamp time.Time         `json:"creationTimestamp"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		RestartPolicy string     `json:"restartPolicy"`
		NodeName      string     `json:"nodeName"`
		Scheduler     string     `json:"schedulerName"`
		Gates         []struct{} `json:"schedulingGates"`
		Containers    []struct {
			Name string `json:"name"`
		} `json:"containers"`
	} `json:"spec"`
	Status podStatus `json:"status"`
}

func (p *podJSON) lean() Pod {
	pod := Pod{
		Name: p.Metadata.Name, UID: p.Metadata.UID, IP: p.Status.PodIP, Labels: p.Metadata.Labels,
		Created: p.Metadata.CreationTimestamp, Deleting: p.Metadata.DeletionTimestamp != "",
		Version: versionOf(p.Metadata.Version),
	}
	pod.State, pod.Problem, pod.Preempted = p.diagnose()
	pod.Gated = pod.Alive() && len(p.Spec.Gates) > 0
	if !pod.Alive() {
		pod.EndedMS = p.endedMS()
	}
	if pod.Deleting && p.Status.Phase == "Running" && p.Status.PodIP != "" && p.rayContainer().State.Running != nil {
		// The API server dates a deletion to the end of its grace period.
		pod.graceEnds, _ = time.Parse(time.RFC3339, p.Metadata.DeletionTimestamp)
	}
	return pod
}

// versionOf gives 0 for a resource version that is no number.
func versionOf(text string) uint64 {
	version, _ := strconv.ParseUint(text, 10, 64)
	return version
}

// DecodePod reads a pod as the API server returns it.
func DecodePod(data []byte) (Pod, error) {
	var pod podJSON
	if err := json.Unmarshal(data, &pod); err != nil {
		return Pod{}, fmt.Errorf("reading a pod: %w", err)
	}
	return pod.lean(), nil
}

// Pod returns one pod.
func (c *Client) Pod(ctx context.Context, name string) (Pod, error) {
	data, err := c.Get(ctx, Pods, name)
	if err != nil {
		return Pod{}, err
	}
	return DecodePod(data)
}

// ListPods returns every pod that the label selector matches, as of one moment, oldest first.
func (c *Client) ListPods(ctx context.Context, selector string) ([]Pod, error) {
	pods, _, err := c.listPods(ctx, selector)
	return pods, err
}

func (c *Client) listPods(ctx context.Context, selector string) (pods []Pod, version string, err error) {
	query := url.Values{"labelSelector": {selector}, "limit": {strconv.Itoa(pageSize)}}
	for {
		data, err := c.call(ctx, func() *rest.Request { return c.podQuery(query) })
		if err != nil {
			return nil, "", err
		}
		var page struct {
			Kind     string `json:"kind"`
			Metadata struct {
				Continue        string `json:"continue"`
				ResourceVersion string `json:"resourceVersion"`
			} `json:"metadata"`
			Items []podJSON `json:"items"`
		}
		// A proxy's stray answer must not pass for a cluster without pods.
		if json.Unmarshal(data, &page) != nil || page.Kind != "PodList" {
			return nil, "", &events.Problem{
				Class: events.ProblemUnknown, Code: "BadAnswer", Message: "the API server's answer is no list of pods",
			}
		}
		for i := range page.Items {
			pods = append(pods, page.Items[i].lean())
		}
		if page.Metadata.Continue == "" {
			slices.SortFunc(pods, byAge)
			return pods, page.Metadata.ResourceVersion, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func byAge(a, b Pod) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}
