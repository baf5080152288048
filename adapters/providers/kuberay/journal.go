package kuberay

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/events"
)

const (
	journalAnnotation = "tidelog/launches"
	// doneKept is more than the number of launches whose outcome the log can lack at one time.
	doneKept = 64
)

// A journal is kept in an annotation, and changes in the same patch as replicas. So whoever reads
// the RayCluster knows whether a launch has raised them.
type journal struct {
	// Open has at most one launch for each group.
	Open map[string]launch `json:"open,omitempty"`
	// Done are the latest launches that were granted pods.
	Done []events.UUID `json:"done,omitempty"`
}

// A launch has raised a group's replicas, and takes the next pods that the operator makes.
type launch struct {
	ID    events.UUID `json:"id"`
	Count int         `json:"count"`
	// Since is the creation time of the newest pod that the launch may not take. The API server's times are whole
	// seconds, so Except names the pods of that second that it may not take.
	Since  time.Time `json:"since,omitzero"`
	Except []string  `json:"except,omitempty"`
}

// journal reads the annotation. A damaged one counts as empty: the pods' labels still prevent most repeats.
func (c *rayCluster) journal() journal {
	var j journal
	if json.Unmarshal([]byte(c.Metadata.Annotations[journalAnnotation]), &j) != nil {
		j = journal{}
	}
	if j.Open == nil {
		j.Open = map[string]launch{}
	}
	return j
}

func (j *journal) close(group string, id events.UUID, granted bool) {
	if j.Open[group].ID == id {
		delete(j.Open, group)
	}
	if granted && !slices.Contains(j.Done, id) {
		j.Done = append(j.Done, id)
		j.Done = j.Done[max(0, len(j.Done)-doneKept):]
	}
}

// exclude keeps the launch from taking a pod. Pods must come oldest first.
func (l *launch) exclude(pod kube.Pod) {
	if pod.Created.After(l.Since) {
		l.Since, l.Except = pod.Created, nil
	}
	l.Except = append(l.Except, pod.Name)
}

func (l *launch) reaches(pod kube.Pod) bool {
	return !pod.Created.Before(l.Since) && !slices.Contains(l.Except, pod.Name)
}
