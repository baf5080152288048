package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	oomKilled = "OOMKilled"
	// imagePull also stands for ImagePullBackOff, with which the kubelet alternates it.
	imagePull = "ErrImagePull"
)

// backOffPrefix is what the kubelet puts before the registry's answer while it waits to pull again.
var backOffPrefix = regexp.MustCompile(`^Back-off pulling image "[^"]*"(: ErrImagePull: )?`)

type podStatus struct {
	Phase      string            `json:"phase"`
	Reason     string            `json:"reason"`
	Message    string            `json:"message"`
	PodIP      string            `json:"podIP"`
	Conditions []condition       `json:"conditions"`
	Init       []containerStatus `json:"initContainerStatuses"`
	Containers []containerStatus `json:"containerStatuses"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type containerStatus struct {
	Name      string         `json:"name"`
	State     containerState `json:"state"`
	LastState containerState `json:"lastState"`
}

type containerState struct {
	Running *struct{} `json:"running"`
	Waiting *struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"waiting"`
	// The message of a termination is left out: it may be the container's output.
	Terminated *termination `json:"terminated"`
}

type termination struct {
	Reason     string    `json:"reason"`
	ExitCode   int       `json:"exitCode"`
	FinishedAt time.Time `json:"finishedAt"`
}

// diagnose gives the pod's state and, if it does not run, the cause.
func (p *podJSON) diagnose() (state events.InstanceState, problem events.Problem, preempted bool) {
	ray := p.rayContainer()
	ended := p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" ||
		ray.State.Terminated != nil && p.Spec.RestartPolicy == "Never"
	switch {
	case p.Metadata.DeletionTimestamp != "":
		// Deleting a pod kills its containers, so their exit statuses say nothing. Only a disruption or an OOM kill is
		// a cause.
		problem, preempted = p.disruption()
		if end := ray.State.Terminated; !preempted && end != nil && end.Reason == oomKilled {
			problem = end.problem(ray.Name)
		}
		return events.InstanceGone, problem, preempted
	case ended:
		problem, preempted = p.disruption()
		if !preempted {
			problem = p.failure(ray)
		}
		return events.InstanceFailed, problem, preempted
	case ray.State.Running != nil && p.Status.PodIP != "":
		if end := ray.LastState.Terminated; end != nil && end.Reason == oomKilled {
			problem = end.problem(ray.Name)
		}
		return events.InstanceRunning, problem, false
	}
	return events.InstancePending, p.obstacle(), false
}

// endedMS returns when Ray's container finished, or else the init container that kept it from starting.
func (p *podJSON) endedMS() int64 {
	end := p.rayContainer().State.Terminated
	for _, status := range p.Status.Init {
		if failed := status.State.Terminated; end == nil && failed != nil && failed.ExitCode != 0 {
			end = failed
		}
	}
	// A kubelet that has lost track of a container gives no time, or 1970.
	if end == nil || end.FinishedAt.Unix() <= 0 {
		return 0
	}
	// The node's clock may be behind the API server's.
	return max(end.FinishedAt.UnixMilli(), p.Metadata.CreationTimestamp.UnixMilli())
}

// rayContainer finds the first container's status. Statuses are sorted by name, not by position.
func (p *podJSON) rayContainer() containerStatus {
	for _, status := range p.Status.Containers {
		if len(p.Spec.Containers) > 0 && status.Name == p.Spec.Containers[0].Name {
			return status
		}
	}
	return containerStatus{}
}

func (p *podJSON) condition(kind, status string) (condition, bool) {
	for _, each := range p.Status.Conditions {
		if each.Type == kind && each.Status == status {
			return each, true
		}
	}
	return condition{}, false
}

// disruption is an eviction, a preemption or the loss of the pod's node.
func (p *podJSON) disruption() (events.Problem, bool) {
	if p.Status.Reason == "Evicted" {
		message := clip(p.Status.Message)
		return events.Problem{Class: events.ProblemCapacity, Code: p.Status.Reason, Message: message}, true
	}
	if target, found := p.condition("DisruptionTarget", "True"); found {
		return events.Problem{Class: events.ProblemCapacity, Code: target.Reason, Message: clip(target.Message)}, true
	}
	return events.Problem{}, false
}

func (p *podJSON) failure(ray containerStatus) events.Problem {
	if p.Status.Reason != "" {
		return events.Problem{Class: events.ProblemCapacity, Code: p.Status.Reason, Message: clip(p.Status.Message)}
	}
	for _, status := range p.Status.Init {
		if end := status.State.Terminated; end != nil && end.ExitCode != 0 && ray.State.Terminated == nil {
			return end.problem(status.Name)
		}
	}
	if end := ray.State.Terminated; end != nil {
		return end.problem(ray.Name)
	}
	return events.Problem{Class: events.ProblemUnknown, Code: p.Status.Phase, Message: "the pod has ended"}
}

// obstacle is what keeps a pod from starting. One that is merely on its way has none.
func (p *podJSON) obstacle() events.Problem {
	if unplaced, found := p.condition("PodScheduled", "False"); found {
		code := cmp.Or(unplaced.Reason, "Unschedulable")
		return queued(code, clip(unplaced.Message))
	}
	// Only Kubernetes' own scheduler is sure to say why it has passed a pod over.
	if scheduler := p.Spec.Scheduler; p.Spec.NodeName == "" && scheduler != "" && scheduler != "default-scheduler" {
		return queued("NotScheduled", fmt.Sprintf("scheduler %q has not placed the pod", scheduler))
	}
	for _, status := range slices.Concat(p.Status.Init, p.Status.Containers) {
		if problem := status.obstacle(); problem.Code != "" {
			return problem
		}
	}
	return events.Problem{}
}

func queued(code, message string) events.Problem {
	return events.Problem{
		Class: events.ProblemCapacity, Code: code, Message: message,
		Fix: "give its node pool or its queue more room, or add another node type that fits",
	}
}

func (s containerStatus) obstacle() events.Problem {
	if end := s.State.Terminated; end != nil && end.ExitCode != 0 {
		return end.problem(s.Name)
	}
	waiting := s.State.Waiting
	if waiting == nil {
		return events.Problem{}
	}
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing":
		return events.Problem{}
	case imagePull, "ImagePullBackOff":
		return events.Problem{
			Class: events.ProblemConfig, Code: imagePull,
			Message: clip(backOffPrefix.ReplaceAllString(waiting.Message, "")),
			Fix:     fmt.Sprintf("check the image of container %q, and imagePullSecrets", s.Name),
		}
	case "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError":
		return events.Problem{Class: events.ProblemConfig, Code: waiting.Reason, Message: clip(waiting.Message)}
	}
	if end := s.LastState.Terminated; end != nil {
		return end.problem(s.Name)
	}
	// The runtime's other messages quote the container's command.
	return events.Problem{
		Class: events.ProblemConfig, Code: waiting.Reason, Message: fmt.Sprintf("container %q cannot start", s.Name),
		Fix: "`kubectl describe pod` has the runtime's message",
	}
}

func (t *termination) problem(container string) events.Problem {
	if t.Reason == oomKilled {
		return events.Problem{
			Class: events.ProblemConfig, Code: oomKilled,
			Message: fmt.Sprintf("container %q was killed for lack of memory", container),
			Fix:     "raise its memory limit",
		}
	}
	return events.Problem{
		Class: events.ProblemConfig, Code: cmp.Or(t.Reason, "Error"),
		Message: fmt.Sprintf("container %q exited with status %d", container, t.ExitCode),
	}
}
