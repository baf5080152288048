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
// A failed pod is often deleted within milliseconds, and its cause with it, so a watch runs between the listings. Up to
// pageSize pods, the watch only adds causes, and every listing is read afresh. More pods would be too costly to read so
// often, for the API server too, so they come from a mirror that the watch keeps.
type Roster struct {
	client   *Client
	selector string
	life     context.Context
	end      context.CancelFunc
	watches  sync.WaitGroup

	mu sync.Mutex
	// mirror is that of the running watch, or nil. newest is the highest version of any pod that has been read.
	mirror  *mirror
	newest  uint64
	endings map[string]ending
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
	pods, err := r.existing(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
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

func (r *Roster) existing(ctx context.Context) ([]Pod, error) {
	r.mu.Lock()
	pods, mirrored := r.mirrored(renewMirror)
	r.mu.Unlock()
	if mirrored {
		return pods, nil
	}
	began := time.Now()
	pods, version, err := r.client.listPods(ctx, r.selector)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteVersions(pods)
	if r.life.Err() != nil || (r.mirror != nil && len(pods) <= pageSize && len(r.mirror.pods) <= pageSize) {
		return pods, nil
	}
	if r.mirror != nil {
		r.mirror.end()
	}
	m := newMirror(pods, version, began)
	watching, end := context.WithTimeout(r.life, watchLength)
	r.mirror, m.end = m, end
	r.watches.Go(func() { r.watch(watching, m, version) })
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
func (r *Roster) watch(ctx context.Context, m *mirror, version string) {
	defer func() {
		m.end()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.mirror == m {
			r.mirror = nil
		}
	}()
	stream, err := r.client.watchPods(ctx, r.selector, version)
	if err != nil {
		return
	}
	defer stream.Close()
	r.mu.Lock()
	m.open = true
	r.mu.Unlock()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   string  `json:"type"`
			Object podJSON `json:"object"`
		}
		if decoder.Decode(&event) != nil || event.Type == "ERROR" {
			return
		}
		pod := event.Object.lean()
		r.mu.Lock()
		r.note(pod)
		m.apply(pod, event.Type == "DELETED")
		r.newest = max(r.newest, pod.Version)
		r.mu.Unlock()
	}
}
