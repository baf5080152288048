package kube

import (
	"context"
	"slices"
	"time"
)

const (
	// A mirror is replaced by a new listing after renewMirror, in case its watch has stalled. While that listing is
	// read, the old mirror is used until trustMirror.
	renewMirror = time.Minute
	trustMirror = renewMirror + callTimeout
)

// A mirror is a listing, with the changes that its watch has reported since. The roster's lock guards it.
type mirror struct {
	// pods come oldest first.
	pods    []*Pod
	version uint64
	listed  time.Time
	// open says that the watch is connected.
	open bool
	end  context.CancelFunc
}

func newMirror(pods []Pod, version string, listed time.Time) *mirror {
	m := &mirror{pods: make([]*Pod, len(pods)), version: versionOf(version), listed: listed}
	for i, pod := range pods {
		m.pods[i] = &pod
	}
	return m
}

func (m *mirror) apply(pod Pod, deleted bool) {
	m.version = max(m.version, pod.Version)
	at, found := slices.BinarySearchFunc(m.pods, &pod, func(a, b *Pod) int { return byAge(*a, *b) })
	switch {
	case found && deleted:
		m.pods = slices.Delete(m.pods, at, at+1)
	case found:
		m.pods[at] = &pod
	case !deleted:
		m.pods = slices.Insert(m.pods, at, &pod)
	}
}

// mirrored returns the pods if there are more than a page of them, and the mirror is sound and younger than a limit.
// The mirror must also be no older than any pod that has been read directly.
func (r *Roster) mirrored(limit time.Duration) ([]Pod, bool) {
	m := r.mirror
	if m == nil || !m.open || len(m.pods) <= pageSize || time.Since(m.listed) >= limit || m.version < max(1, r.newest) {
		return nil, false
	}
	pods := make([]Pod, len(m.pods))
	for i, pod := range m.pods {
		pods[i] = *pod
	}
	return pods, true
}

// Mirrored returns the pods that exist, oldest first, as the watch has them. That may lag by a moment. It reports
// false if they are few, or the watch cannot be relied on, and they must then be read.
func (r *Roster) Mirrored() ([]Pod, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mirrored(trustMirror)
}

// Read is [Client.ListPods] for some or all of the roster's pods.
func (r *Roster) Read(ctx context.Context, selector string) ([]Pod, error) {
	pods, err := r.client.ListPods(ctx, selector)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteVersions(pods)
	return pods, err
}

func (r *Roster) noteVersions(pods []Pod) {
	for i := range pods {
		r.newest = max(r.newest, pods[i].Version)
	}
}
