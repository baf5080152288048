package kube

import (
	"context"
	"maps"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// removedLabel tells a later daemon that tidelog itself removed the pod.
	removedLabel = "tidelog-removed"
	// killSlack is how long past its grace period a pod may still run. On a lost node it reads as running for good.
	killSlack = 30 * time.Second
)

// Announce adds a notice of interruption to the instance of a worker that someone else is deleting, and that still
// runs. The pod then ends as preempted. Any other instance is returned as it is, as is that of a pod that was
// dismissed.
//
// The condition DisruptionTarget alone is no notice: the deletion may never follow, and a drain cannot be undone.
func (r *Roster) Announce(pod Pod, instance events.Instance) events.Instance {
	runs := !pod.Removed && pod.State == events.InstanceGone && time.Since(pod.graceEnds) < killSlack
	if !runs || instance.Role != events.RoleWorker || pod.Labels[removedLabel] != "" {
		return instance
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, dismissed := r.dismissed[pod.UID]; dismissed {
		return instance
	}
	if !pod.Preempted {
		pod.Preempted, pod.Problem = true, events.Problem{
			Class: events.ProblemCapacity, Code: "Deleted", Message: "someone else deleted the pod",
		}
		r.endings[pod.Name] = ending{pod, time.Now()}
	}
	instance.State, instance.Problem, instance.Preempted = events.InstanceRunning, events.Problem{}, false
	instance.Notice, instance.DeadlineMS = events.NoticeDisruption, pod.graceEnds.UnixMilli()
	return instance
}

// Dismiss notes that tidelog has given a pod up, so that its deletion is no notice.
func (r *Roster) Dismiss(ctx context.Context, pod Pod) {
	r.mu.Lock()
	r.dismissed[pod.UID] = time.Now()
	r.mu.Unlock()
	if pod.Labels[removedLabel] == "" {
		// Without the label, a daemon that starts within the grace period only lists the pod for longer.
		_ = r.client.Label(ctx, pod.Name, map[string]string{removedLabel: "true"})
	}
}

func (r *Roster) forgetDismissed(present []Pod) {
	for _, pod := range present {
		if _, dismissed := r.dismissed[pod.UID]; dismissed {
			r.dismissed[pod.UID] = time.Now()
		}
	}
	maps.DeleteFunc(r.dismissed, func(_ string, seen time.Time) bool { return time.Since(seen) > remembered })
}
