package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

const (
	// remembered is how long a pod that has ended is still listed, so that a few failed listings do not lose its cause.
	remembered = 2 * time.Minute
	// watchLength bounds how long a watch that has fallen silent goes unnoticed.
	watchLength = 10 * time.Minute
)

// Roster lists a cluster's pods, and remembers why they ended.
//
// A failed pod is often deleted within milliseconds, and its cause with it, so a watch runs between
// the listings. It only adds causes: which pods exist is always read afresh.
type Roster struct {
	client   *Client
	selector string
	life     context.Context
	end      context.CancelFunc
	watches  sync.WaitGroup

	mu       sync.Mutex
	watching bool
	endings  map[string]ending
	// pulls has the registry's last answer, which older kubelets drop while they back off.
	pulls map[string]string
	// dismissed has, by UID, when this process gave pods up.
	dismissed map[string]time.Time
}

type ending struct {
	pod  Pod
	seen time.Time
}

// NewRoster follows the pods that the label selector matches, from the first List until Close.
func NewRoster(client *Client, selector string) *Roster {
	life, end := context.WithCancel(context.Background())
	return &Roster{
		client: client, selector: selector, life: life, end: end,
		endings: map[string]ending{}, dismissed: map[string]time.Time{},
	}
}

// Close ends the watch.
func (r *Roster) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.watches.Wait()
}

// List returns the pods that exist, and those that lately ended with a cause, oldest first. A pod
// that failed before it was deleted stays failed.
func (r *Roster) List(ctx context.Context) ([]Pod, error) {
	pods, version, err := r.client.listPods(ctx, r.selector)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.watching && r.life.Err() == nil {
		r.watching = true
		r.watches.Go(func() { r.watch(version) })
	}
	present, pulls := make(map[string]bool, len(pods)), map[string]string{}
	for i := range pods {
		pod := &pods[i]
		present[pod.Name] = true
		r.note(*pod)
		if end, known := r.endings[pod.Name]; known && pod.Deleting {
			pod.State, pod.Problem, pod.Preempted = end.pod.State, end.pod.Problem, end.pod.Preempted
			pod.EndedMS = end.pod.EndedMS
		}
		if pod.Problem.Code == imagePull {
			if pod.Problem.Message == "" {
				pod.Problem.Message = r.pulls[pod.Name]
			}
			pulls[pod.Name] = pod.Problem.Message
		}
	}
	r.pulls = pulls
	r.forgetDismissed(pods)
	for name, end := range r.endings {
		switch {
		case time.Since(end.seen) > remembered:
			delete(r.endings, name)
		case !present[name]:
			end.pod.Deleting, end.pod.Removed = true, true
			pods = append(pods, end.pod)
		}
	}
	slices.SortFunc(pods, byAge)
	return pods, nil
}

// note keeps the first cause of a pod's end. Later ones are its consequences.
func (r *Roster) note(pod Pod) {
	end, known := r.endings[pod.Name]
	switch {
	case known && end.pod.UID == pod.UID:
		end.pod.EndedMS = cmp.Or(end.pod.EndedMS, pod.EndedMS)
		r.endings[pod.Name] = ending{end.pod, time.Now()}
	case !pod.Alive() && pod.Problem.Code != "":
		r.endings[pod.Name] = ending{pod, time.Now()}
	default:
		delete(r.endings, pod.Name)
	}
}

// watch runs until anything goes wrong. The next listing reports that, or starts another.
func (r *Roster) watch(version string) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.watching = false
	}()
	ctx, cancel := context.WithTimeout(r.life, watchLength)
	defer cancel()
	stream, err := r.client.watchPods(ctx, r.selector, version)
	if err != nil {
		return
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   string  `json:"type"`
			Object podJSON `json:"object"`
		}
		if decoder.Decode(&event) != nil || event.Type == "ERROR" {
			return
		}
		r.mu.Lock()
		r.note(event.Object.lean())
		r.mu.Unlock()
	}
}
