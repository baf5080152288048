package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// echoInterval is how often Ray Data renews its request.
const echoInterval = 10 * time.Second

// shownWaiting returns how many of a job's waiting copies Ray knows of. Ray Data holds back what the cluster has no
// room for, except the one copy that gets a stage started.
func (j *job) shownWaiting() int {
	switch {
	case !j.RayData:
		return j.waiting + j.staleWaiting
	case len(j.running) > 0:
		return 0
	}
	return min(1, j.waiting)
}

// renewEcho is Ray Data's use of request_resources, for as long as a job of it lasts.
func (r *ray) renewEcho(j *job) {
	switch {
	case j.waiting > 0:
		r.requested = r.oneMoreOfEach()
	case len(j.running) > 0:
		r.requested = r.allocation()
	default:
		r.requested = nil
		return
	}
	r.clock.after(echoInterval, func() { r.renewEcho(j) })
}

// echoOf returns the bundle that Ray Data makes of a node or a type.
func echoOf(total events.Resources) work {
	var bundle events.Resources
	for _, name := range []string{events.CPU, events.GPU, events.Memory} {
		bundle = bundle.With(name, total.Get(name))
	}
	return work{Resources: bundle, Count: 1, form: events.FormNode}
}

// oneMoreOfEach asks for every worker, and for one more of each shape among the workers and the types.
func (r *ray) oneMoreOfEach() (request []work) {
	add := func(total events.Resources, living int) {
		bundle := echoOf(total)
		at := slices.IndexFunc(request, func(w work) bool { return slices.Equal(w.Resources, bundle.Resources) })
		if at < 0 {
			at, request = len(request), append(request, bundle)
		}
		request[at].Count += living
	}
	for _, t := range r.policy.Types {
		if t.MaxWorkers > 0 && len(t.Resources) > 0 {
			add(t.Resources, 0)
		}
	}
	for _, l := range r.lives {
		add(l.Total, 1)
	}
	return request
}

// allocation asks for those bundles of the last request that the workers hold, and for all the rest of each worker.
func (r *ray) allocation() (request []work) {
	rest := make([]events.Resources, len(r.lives))
	for i, l := range r.lives {
		rest[i] = l.Total.With("node:"+l.IP, events.One)
	}
	for _, each := range r.requested {
		wanted := each.Count
		for at := 0; each.form == events.FormNode && at < len(rest); at++ {
			for ; wanted > 0 && rest[at].Covers(each.Resources); wanted-- {
				rest[at], request = rest[at].Minus(each.Resources), append(request, echoOf(each.Resources))
			}
		}
	}
	for _, left := range rest {
		request = append(request, work{Resources: left, form: events.FormRest})
	}
	return request
}

// addEcho gives some stories the request of a Ray Data job whose driver was killed.
func (g generator) addEcho() {
	if !g.with.requests || !g.oneIn(3) {
		return
	}
	var request []work
	for _, t := range g.policy.Types {
		request = append(request, echoOf(t.Resources))
	}
	g.story = append(g.story, entry{At: g.upTo(storyLength), Request: &request})
}
