package sim

import (
	"maps"
	"slices"
	"time"
)

// partialReplicas returns the hosts of each replica that lacks an instance, or has a raylet on only some.
func (w *world) partialReplicas() map[string][]*machine {
	replicas := map[string][]*machine{}
	for _, m := range w.cloud.machines {
		if m.Replica != "" && !m.gone() {
			replicas[m.Replica] = append(replicas[m.Replica], m)
		}
	}
	maps.DeleteFunc(replicas, func(_ string, hosts []*machine) bool {
		differs := func(m *machine) bool { return m.alive() != hosts[0].alive() }
		return len(hosts) == w.cloud.hosts(hosts[0].Type) && !slices.ContainsFunc(hosts, differs)
	})
	return replicas
}

// checkReplicas runs in the epilogue, where calls and views no longer fail.
func (w *world) checkReplicas() {
	earlier, partial := w.epilogue.partialSince, w.partialReplicas()
	w.epilogue.partialSince = map[string]time.Duration{}
	if w.loop == nil || w.mayHold(w.watch.interventions.removals) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(partial)) {
		hosts := partial[name]
		if slices.ContainsFunc(hosts, w.inUse) || slices.ContainsFunc(hosts, w.leftAlone) {
			continue
		}
		since, known := earlier[name]
		if !known {
			since = w.clock.now
		}
		if lasted := w.clock.now - since; lasted > w.replicaDeadline(hosts[0].Type) {
			w.breach(replicasAreWhole, "%s has been partial and unused for %s, with %d of %d hosts on the bill",
				name, lasted, len(hosts), w.cloud.hosts(hosts[0].Type))
			since = w.clock.now
		}
		w.epilogue.partialSince[name] = since
	}
}

func (w *world) replicaDeadline(nodeType string) time.Duration {
	return w.startTimeout(nodeType) + w.longestStart() + margin
}
