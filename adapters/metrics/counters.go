package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var (
	// Ray's own buckets, which dashboards may name.
	nodeBuckets = []float64{5, 10, 20, 30, 45, 60, 90, 120, 180, 240, 300, 360, 480, 600, 720, 900, 1200, 1500, 1800}
	loopBuckets = []float64{0.01, 0.1, 1, 10, 100, 1000}

	stepBuckets = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}
)

// counters are the metrics that add up what happens, from the daemon's start.
type counters struct {
	ray, own []prometheus.Collector

	started, stopped, failedCreate                     prometheus.Counter
	updated, failedUpdate, recovered, failedRecovery   prometheus.Counter
	loopErrors, launchErrors, drainErrors              prometheus.Counter
	resetErrors, configErrors                          prometheus.Counter
	createTime, updateTime, loopTime, step, appendTime prometheus.Histogram
	removed, providerErrors                            *prometheus.CounterVec
	savings                                            savingCounters

	// updaters has the running updater of each node. The state may already show the node's next one.
	updaters map[events.NodeID]updater
}

type updater struct {
	id    events.UUID
	mode  events.UpdateMode
	began time.Duration
}

func newCounters() *counters {
	c := &counters{updaters: map[events.NodeID]updater{}, savings: newSavingCounters()}
	rayCounter := func(name, help string) prometheus.Counter {
		counter := prometheus.NewCounter(prometheus.CounterOpts{Name: "autoscaler_" + name + "_total", Help: help})
		c.ray = append(c.ray, counter)
		return counter
	}
	c.started = rayCounter("started_nodes", "Instances that launches were granted.")
	c.stopped = rayCounter("stopped_nodes", "Workers whose instance has ended.")
	c.failedCreate = rayCounter("failed_create_nodes", "Nodes that were asked for and not granted.")
	c.updated = rayCounter("successful_updates", "Updaters that succeeded, other than recoveries.")
	c.failedUpdate = rayCounter("failed_updates", "Updaters that failed, other than recoveries.")
	c.recovered = rayCounter("successful_recoveries", "Restarts of Ray on a lost node that succeeded.")
	c.failedRecovery = rayCounter("failed_recoveries", "Restarts of Ray on a lost node that failed.")
	c.loopErrors = rayCounter("update_loop_exceptions", "Appends that failed, and logged failures to read a view.")
	c.launchErrors = rayCounter("node_launch_exceptions", "Launch calls that failed.")
	c.drainErrors = rayCounter("drain_node_exceptions", "Drain calls that Ray did not answer.")
	c.resetErrors = rayCounter("reset_exceptions", "Edits of the config that could not be put in force.")
	c.configErrors = rayCounter("config_validation_exceptions", "Edits of the config that were rejected.")

	histogram := func(into *[]prometheus.Collector, name, help string, buckets []float64) prometheus.Histogram {
		made := prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
		*into = append(*into, made)
		return made
	}
	c.createTime = histogram(&c.ray, "autoscaler_worker_create_node_time_seconds",
		"Time from asking for a node to its instance.", nodeBuckets)
	c.updateTime = histogram(&c.ray, "autoscaler_worker_update_time_seconds",
		"Time that successful updaters took.", nodeBuckets)
	c.loopTime = histogram(&c.ray, "autoscaler_update_time_seconds", "Time that steps took.", loopBuckets)
	c.step = histogram(&c.own, "tidelog_step_seconds", "Time that steps took, with their append.", stepBuckets)
	c.appendTime = histogram(&c.own, "tidelog_append_seconds", "Time until the log acknowledged a step.", stepBuckets)

	c.removed = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tidelog_removed_nodes_total", Help: "Workers that have ended, by reason.",
	}, []string{"reason"})
	c.providerErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tidelog_provider_errors_total", Help: "Launch and terminate calls that failed.",
	}, []string{"call", "class"})
	// A series that first appears at 1 shows no increase, so those that alerts watch begin at 0.
	watched := []events.RemovalReason{
		events.RemovedIdle, events.RemovedSetupFailed, events.RemovedStartTimeout,
		events.RemovedLostContact, events.RemovedPreempted, events.RemovedInterrupted,
	}
	for _, reason := range watched {
		c.removed.WithLabelValues(string(reason))
	}
	c.own = append(c.own, c.savings.doors, c.savings.notices, c.savings.expiries)
	c.ray, c.own = slices.Clip(c.ray), append(c.own, c.removed, c.providerErrors)
	return c
}

// count costs as much as the step has events, whatever the size of the cluster.
func (c *counters) count(step dispatch.Step) {
	took := (step.Thinking + step.Appending).Seconds()
	c.loopTime.Observe(took)
	c.step.Observe(took)
	c.appendTime.Observe(step.Appending.Seconds())
	granted := map[events.NodeID]bool{}
	for _, event := range step.Events {
		switch e := event.(type) {
		case *events.InstanceSeen:
			node := step.State.Node(e.Node)
			if node != nil && !granted[e.Node] && !node.Launch.IsZero() && node.Granted.Seq == step.State.Now().Seq {
				granted[e.Node] = true
				c.started.Inc()
				c.createTime.Observe(node.Granted.Since(node.Created).Seconds())
			}
		case *events.Update:
			c.updaters[e.Node] = updater{id: e.ID, mode: e.Mode, began: step.State.Now().Time}
		case *events.UpdaterExited:
			c.countExit(e, step.State.Now().Time)
		default:
			c.countFailure(event)
			c.savings.count(event, step.State)
		}
	}
	c.countEnded(step.State)
}

func (c *counters) countFailure(event events.Event) {
	switch e := event.(type) {
	case *events.LaunchFailed:
		c.launchErrors.Inc()
		c.providerErrors.WithLabelValues("launch", labelValue(string(e.Problem.Class))).Inc()
	case *events.TerminateFailed:
		c.providerErrors.WithLabelValues("terminate", labelValue(string(e.Problem.Class))).Inc()
	case *events.Swept:
		if e.Problem != (events.Problem{}) {
			c.providerErrors.WithLabelValues("terminate", labelValue(string(e.Problem.Class))).Inc()
		}
	case *events.DrainAnswered:
		if e.Unanswered {
			c.drainErrors.Inc()
		}
	case *events.ViewFailed:
		c.loopErrors.Inc()
	case *events.ConfigRejected:
		c.resetErrors.Inc()
		c.configErrors.Inc()
	}
}

func (c *counters) countExit(exit *events.UpdaterExited, now time.Duration) {
	running, known := c.updaters[exit.Node]
	if !known || running.id != exit.Update {
		return
	}
	delete(c.updaters, exit.Node)
	success, failure := c.updated, c.failedUpdate
	if running.mode == events.UpdateRecover {
		success, failure = c.recovered, c.failedRecovery
	}
	switch {
	case exit.Interrupted:
	case exit.Error != "":
		failure.Inc()
	default:
		success.Inc()
		c.updateTime.Observe((now - running.began).Seconds())
	}
}

// countEnded reads the state, because many kinds of event can end a node.
func (c *counters) countEnded(state *aggregate.State) {
	for _, node := range slices.Backward(state.Ended()) {
		if node.Ended.Seq != state.Now().Seq {
			return
		}
		delete(c.updaters, node.ID)
		if node.MergedInto != 0 || state.RoleOf(node) != events.RoleWorker {
			continue
		}
		c.removed.WithLabelValues(labelValue(string(node.Removal.Reason))).Inc()
		if node.Instance.ID != "" {
			c.stopped.Inc()
		} else if node.Removal.Reason == events.RemovedLaunchFailed {
			c.failedCreate.Inc()
		}
	}
}
