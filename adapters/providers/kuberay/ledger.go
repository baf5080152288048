package kuberay

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

const (
	// replicaLabel is tidelog's own, for operators that do not say which hosts belong together.
	replicaLabel = "tidelog-replica"
	// forgetAfter is longer than any listing takes, so an entry outlasts the listings that predate it.
	forgetAfter = 10 * time.Minute
)

// The ledger decides which launch and which replica each pod belongs to.
//
// The operator creates pods with neither, and labelling them takes a while. List and Launch both ask here, and the
// first answer stands, so the log never gets two answers for one pod.
type ledger struct {
	// hold is how long the replacement of a failed pod stays unlisted, in case the failed one is terminated.
	hold time.Duration

	mu      sync.Mutex
	listed  bool
	entries map[string]*entry
	// running has this process's launches by group, from before their record is written until after it is closed.
	running map[string]launch
	// disruptions has the groups in which the latest listing showed a disrupted pod that the operator counts.
	disruptions map[string]bool
}

type entry struct {
	launch  events.UUID
	replica string
	// taken means that the pod has been listed or granted, so no other launch may have it.
	taken bool
	// failed is when the pod was first listed as failed. The operator replaces it unless it is released.
	failed   time.Time
	released bool
	group    string
	seen     time.Time
	// version is that of the pod whose labels were last read.
	version uint64
}

func newLedger(hold time.Duration) *ledger {
	return &ledger{
		hold: hold, entries: map[string]*entry{}, running: map[string]launch{}, disruptions: map[string]bool{},
	}
}

func (l *ledger) entry(pod kube.Pod) *entry {
	e := l.entries[pod.Name]
	if e == nil {
		e = &entry{group: cmp.Or(pod.Labels[groupLabel], pod.Labels[formerGroupLabel])}
		l.entries[pod.Name] = e
	}
	e.seen = time.Now()
	if pod.Version != 0 && pod.Version == e.version {
		return e
	}
	e.version = pod.Version
	if id := events.ParseUUID(pod.Labels[raytags.LaunchID]); !id.IsZero() {
		e.launch, e.taken = id, true
	}
	// The operator and GKE each have a label for the replica, which overrides tidelog's own.
	given := cmp.Or(pod.Labels["ray.io/worker-group-replica-name"], pod.Labels["replicaIndex"])
	e.replica = cmp.Or(given, pod.Labels[replicaLabel], e.replica)
	return e
}

func (l *ledger) instance(g *group, pod kube.Pod) events.Instance {
	e := l.entry(pod)
	instance := pod.Describe(events.Instance{Type: e.group, Role: role(pod), Launch: e.launch})
	if instance.Role == events.RoleHead {
		instance.Type = headGroup
	}
	if g != nil && g.hosts() > 1 {
		instance.Replica = e.replica
	}
	return instance
}

// show turns a listing into instances.
func (l *ledger) show(cluster *rayCluster, pods []kube.Pod, roster *kube.Roster) []events.Instance {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := cluster.journal().Open
	maps.Copy(open, l.running)
	hidden, short := map[string]bool{}, map[string]bool{}
	for i := range cluster.Spec.Workers {
		g := &cluster.Spec.Workers[i]
		members := inGroup(pods, g.Name)
		if launch, exists := open[g.Name]; exists {
			l.assign(g, launch, members)
		}
		l.formReplicas(g, members)
		l.disruptions[g.Name] = slices.ContainsFunc(members, func(pod kube.Pod) bool { return l.disrupted(g, pod) })
		short[g.Name] = len(g.staying(members)) < g.desired()
		for _, pod := range l.replacements(g, members, l.unreleased(g, members)) {
			hidden[pod.Name] = true
		}
	}
	instances := make([]events.Instance, 0, len(pods))
	for _, pod := range pods {
		if hidden[pod.Name] {
			continue
		}
		e := l.entry(pod)
		g := cluster.group(e.group)
		e.taken = true
		instance := l.instance(g, pod)
		if g != nil && g.doomed(pod) || pod.Deleting && !l.held(e) {
			instance.State = events.InstanceGone
		}
		if l.disrupted(g, pod) && !e.released && !cluster.scalesDown(g, pod, short[g.Name]) {
			instance = roster.Announce(pod, instance)
		}
		instances = append(instances, instance)
	}
	l.listed = true
	maps.DeleteFunc(l.entries, func(_ string, e *entry) bool { return time.Since(e.seen) > forgetAfter })
	return instances
}

// held reports whether a failed pod still waits to be terminated, although the operator may have deleted it.
func (l *ledger) held(e *entry) bool { return !e.released && time.Since(e.failed) < l.hold }

// unreleased counts the group's failed pods that are held.
func (l *ledger) unreleased(g *group, pods []kube.Pod) int {
	count := 0
	for _, pod := range pods {
		e := l.entry(pod)
		if pod.State == events.InstanceFailed && e.failed.IsZero() && !g.doomed(pod) {
			e.failed = time.Now()
		}
		if l.held(e) {
			count++
		}
	}
	return count
}

// replacements returns the pods of up to count replicas that the operator made by itself, that have been neither listed
// nor granted, and that have not started. One that runs may have joined Ray and taken work, so only a drain may end it.
func (l *ledger) replacements(g *group, pods []kube.Pod, count int) (found []kube.Pod) {
	if count <= 0 || !l.listed {
		return nil
	}
	var order []string
	replicas := map[string][]kube.Pod{}
	for _, pod := range g.staying(pods) {
		name := pod.Name
		if g.hosts() > 1 {
			name = l.entry(pod).replica
		}
		if replicas[name] == nil {
			order = append(order, name)
		}
		replicas[name] = append(replicas[name], pod)
	}
	known := func(pod kube.Pod) bool { return l.entry(pod).taken || pod.State != events.InstancePending }
	for _, name := range order {
		if count > 0 && !slices.ContainsFunc(replicas[name], known) {
			found = append(found, replicas[name]...)
			count--
		}
	}
	return found
}

// assign gives a launch the pods that it may take, up to its count, and returns how many it has ever had.
func (l *ledger) assign(g *group, launch launch, pods []kube.Pod) int {
	for _, pod := range pods {
		l.entry(pod)
	}
	had := 0
	for _, e := range l.entries {
		if e.launch == launch.ID {
			had++
		}
	}
	for _, pod := range g.staying(pods) {
		if e := l.entry(pod); had < launch.Count && !e.taken && launch.reaches(pod) {
			e.launch, e.taken = launch.ID, true
			had++
		}
	}
	return had
}

// formReplicas puts each host that has no replica into one that lacks a host, or else into a new one.
// A launch's hosts stay among themselves; a pod that the operator made by itself fills any gap.
func (l *ledger) formReplicas(g *group, pods []kube.Pod) {
	if g.hosts() == 1 {
		return
	}
	type replica struct {
		name   string
		launch events.UUID
	}
	var replicas []replica
	var loose []kube.Pod
	size := map[string]int{}
	for _, pod := range g.staying(pods) {
		e := l.entry(pod)
		if e.replica == "" {
			loose = append(loose, pod)
			continue
		}
		size[e.replica]++
		if size[e.replica] == 1 {
			replicas = append(replicas, replica{e.replica, e.launch})
		}
	}
	whole := func(r replica) bool { return size[r.name] >= g.hosts() }
	for _, pod := range loose {
		e := l.entry(pod)
		replicas = slices.DeleteFunc(replicas, whole)
		for _, r := range replicas {
			if e.replica == "" && (e.launch.IsZero() || e.launch == r.launch) {
				e.replica = r.name
			}
		}
		if e.replica == "" {
			e.replica = pod.UID
			replicas = append(replicas, replica{e.replica, e.launch})
		}
		size[e.replica]++
	}
}

// plan begins a launch. It returns its record, and how many of the group's staying pods it cannot
// have. The others were made for a raised minimum or a failed pod, and serve it as well as new ones.
func (l *ledger) plan(g *group, id events.UUID, count int, pods []kube.Pod) (planned launch, others int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	planned = launch{ID: id, Count: count}
	staying := g.staying(pods)
	for _, pod := range staying {
		// Before the first listing, any pod may be one that the log already has.
		if e := l.entry(pod); e.launch.IsZero() && (e.taken || !l.listed) {
			planned.exclude(pod)
		}
	}
	for _, pod := range staying {
		if e := l.entry(pod); e.launch != id && (e.taken || !planned.reaches(pod)) {
			others++
		}
	}
	l.running[g.Name] = planned
	return planned, others
}

func (l *ledger) begin(group string, running launch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[group] = running
}

func (l *ledger) end(group string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.running, group)
}

func (l *ledger) launching(group string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, running := l.running[group]
	return running
}

// A grant is what a launch has been given so far.
type grant struct {
	// pods are those that still exist, and instances describes them.
	pods      []kube.Pod
	instances []events.Instance
	// had counts the launch's pods, including those that are gone.
	had int
	// strays are the hosts of replicas that lack some.
	strays map[string]bool
}

func (l *ledger) grant(g *group, launch launch, pods []kube.Pod) grant {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := grant{had: l.assign(g, launch, pods), strays: map[string]bool{}}
	l.formReplicas(g, pods)
	size := map[string]int{}
	for _, pod := range g.staying(pods) {
		size[l.entry(pod).replica]++
	}
	for _, pod := range pods {
		switch e := l.entry(pod); {
		case e.launch != launch.ID || g.doomed(pod):
		case g.hosts() > 1 && size[e.replica] < g.hosts():
			result.strays[pod.Name] = true
		default:
			result.pods, result.instances = append(result.pods, pod), append(result.instances, l.instance(g, pod))
		}
	}
	return result
}

// A removal is the change to one group that terminates some instances.
type removal struct {
	// names are the pods for workersToDelete. slots also counts failed pods that are gone and not yet replaced.
	names map[string]bool
	slots int
	// awaited is how many pods a running launch still expects.
	awaited int
}

// removal adds to the instances the other hosts of their replicas, without which replicas cannot go
// down. A failed pod that the operator has already replaced is removed by removing its replacement, if that has not
// started; otherwise a worker that always fails would be replaced for ever, with nobody asking for it.
func (l *ledger) removal(g *group, ids map[string]bool, pods []kube.Pod) removal {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := removal{names: map[string]bool{}}
	if launch, running := l.running[g.Name]; running {
		result.awaited = max(0, launch.Count-l.assign(g, launch, pods))
	}
	l.formReplicas(g, pods)
	present, replicas, replaced := map[string]bool{}, map[string]bool{}, 0
	for _, pod := range pods {
		present[pod.Name] = true
		if e := l.entry(pod); ids[pod.Name] && !g.doomed(pod) {
			result.names[pod.Name], replicas[e.replica] = true, true
		}
	}
	for id := range ids {
		if e := l.entries[id]; e != nil && e.group == g.Name && !present[id] && l.held(e) {
			replaced++
		}
	}
	// At minReplicas the operator would replace the pod, so deleting it gains nothing.
	spare := g.desired() - g.clamp(0)
	for _, pod := range l.replacements(g, pods, min(replaced, spare)) {
		result.names[pod.Name], replaced = true, max(0, replaced-1)
	}
	for _, pod := range pods {
		if e := l.entry(pod); g.hosts() > 1 && e.replica != "" && replicas[e.replica] && !g.doomed(pod) {
			result.names[pod.Name] = true
		}
	}
	result.slots = len(result.names) + replaced
	return result
}

// release notes that instances have been terminated.
func (l *ledger) release(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if e := l.entries[id]; e != nil {
			e.released = true
		}
	}
}
