package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// A gauge writes one value of a metric, given the values of its labels.
type gauge func(value float64, labels ...string)

// gauges makes the gauges of one scrape.
type gauges chan<- prometheus.Metric

func (out gauges) named(name, help string, labels ...string) gauge {
	description := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		for i := range labels {
			labels[i] = labelValue(labels[i])
		}
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (m *Metrics) collectRay(channel chan<- prometheus.Metric) {
	latest, _ := m.read()
	out, c := gauges(channel), latest.census
	if c == nil {
		return
	}
	active := out.named("autoscaler_active_nodes", "Nodes that Ray sees alive, the head included.", "NodeType")
	pending := out.named("autoscaler_pending_nodes", "Workers that were asked for and have not joined.", "NodeType")
	failed := out.named("autoscaler_recently_failed_nodes",
		"Workers that failed to start or were lost, in the last ten minutes.", "NodeType")
	for name, count := range c.types {
		active(float64(count.active), name)
		pending(float64(count.pending), name)
		failed(float64(count.failed), name)
	}
	total := out.named("autoscaler_cluster_resources", "Resources of the active nodes.", "resource")
	coming := out.named("autoscaler_pending_resources", "Resources of the pending nodes.", "resource")
	for i, name := range countedResources {
		total(c.total[i], name)
		coming(c.pending[i], name)
	}
	out.named("autoscaler_updating_nodes", "Nodes on which an updater runs.")(float64(c.updating))
	out.named("autoscaler_recovering_nodes", "Nodes on which Ray is being started again.")(float64(c.recovering))
	workers := out.named("autoscaler_running_workers_nodes", "Workers that have an instance and are not terminating.")
	workers(float64(c.workers))
}

func (m *Metrics) collectOwn(channel chan<- prometheus.Metric) {
	latest, _ := m.read()
	out, c := gauges(channel), latest.census
	out.named("tidelog_active", "1 once this daemon has taken a step; 0 while it starts or stands by.")(oneIf(c != nil))
	writable := out.named("tidelog_log_writable",
		"0 while the log cannot be appended to, and tidelog therefore does nothing.")
	writable(oneIf(!latest.logDown))
	if c == nil {
		return
	}
	info := out.named("tidelog_info", "Names the daemon and its cluster.", "cluster", "provider", "version")
	info(1, c.cluster, c.provider, m.options.Version)
	m.collectHealth(out, latest)
	m.finder.collect(out)
	c.collectSpend(out)
	c.savings.collect(out)

	kept := out.named("tidelog_kept_nodes", "Nodes, by the first reason for which they are kept.", "reason")
	for reason := events.KeepHead; reason.String() != ""; reason <<= 1 {
		kept(float64(c.byReason[reason]), reason.String())
	}
	nodes := out.named("tidelog_nodes", "Nodes, by where they are in their life.", "state")
	for phase, count := range c.byPhase {
		nodes(float64(count), aggregate.Phase(phase).String())
	}
	waiting := out.named("tidelog_waiting_demand",
		"Tasks and actors, placement groups and requested bundles, by why they wait.", "kind", "reason")
	for class, count := range c.waiting {
		waiting(float64(count), string(class.kind), string(class.reason))
	}
	var wait time.Duration
	if c.oldestWait != nil {
		wait = *c.oldestWait + m.options.Now().Sub(c.at)
	}
	out.named("tidelog_oldest_wait_seconds", "The longest that waiting work has made no progress.")(wait.Seconds())
	failing := out.named("tidelog_type_start_failures",
		"Rounds in a row in which a node type failed to start.", "NodeType")
	for name, count := range c.types {
		failing(float64(count.startFailures), name)
	}
}

// collectHealth lets the ages grow between steps, so that a stalled loop shows.
func (m *Metrics) collectHealth(out gauges, latest reading) {
	h, since := latest.health, m.options.Now().Sub(latest.at)
	out.named("tidelog_last_step_age_seconds", "Time since the last step that was logged.")(since.Seconds())
	stalled := latest.hung != nil
	out.named("tidelog_stalled", "1 if the loop has stopped for no outside cause.")(oneIf(stalled))
	out.named("tidelog_config_valid", "0 while the cluster file holds an edit that was rejected.")(oneIf(h.configValid))
	out.named("tidelog_rival", "1 while another autoscaler is live in the cluster.")(oneIf(h.rival))
	paused := out.named("tidelog_paused", "1 while an operator or the config has paused an action.", "action")
	paused(oneIf(h.launchesPaused), "launches")
	paused(oneIf(h.removalsPaused), "removals")
	age := out.named("tidelog_view_age_seconds", "Time since the last logged reading of Ray or the provider.", "view")
	fresh := out.named("tidelog_view_fresh", "1 if a view is recent enough to act on.", "view")
	for _, view := range h.views {
		age((view.age + since).Seconds(), string(view.name))
		fresh(oneIf(since < view.freshFor), string(view.name))
	}
}
