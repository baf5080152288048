package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

const (
	// A report goes out soon after a change, and regularly without one, as a new head has none.
	shortestReportPause, longestReportPause = 250 * time.Millisecond, 5 * time.Second
	// mostNews bounds the lines that wait while Ray is away.
	mostNews = 50
)

// reporter keeps Ray's own tools informed. Reports are projections of the state, so they are not logged.
type reporter struct {
	poller
	news []News
	// last is the latest report of a state that is in the log.
	last Report
	// size is the latest "Resized to" line.
	size string
}

// mayReport is false until Ray is known to be the cluster's own. The exception is a new log whose provider cannot be
// read: it will never know, and `ray status` is where its operator looks first.
func (l *Loop) mayReport() bool {
	cluster := l.state.Cluster()
	unknowable := l.options.Provider == nil || (cluster.OwnRayID == "" && !cluster.Provider.Failing.IsZero())
	own := cluster.Foreign == "" && (cluster.OwnRayID == cluster.RayID || unknowable)
	return own && !l.options.Silent && cluster.Rival == ""
}

func (l *Loop) report() {
	r := &l.reporting
	r.last = l.buildReport()
	report := r.last
	report.News, r.news = r.news, nil
	began := l.now()
	r.next = began + longestReportPause
	l.start(rayTimeout, func(ctx context.Context) func() {
		if l.checkLease() == nil {
			// The next report makes up for one that fails, and a call that keeps failing shows in the view.
			_ = l.options.Ray.Report(ctx, report)
		}
		ended := l.now()
		return func() {
			pause := max(shortestReportPause, holdersPauseFactor*r.cost(ended-began))
			r.busy, r.rested = false, ended+min(longestReportPause, pause)
			r.next = max(r.next, r.rested)
		}
	})
}

// reportStall tells Ray that the log cannot be written. The state is then ahead of the log, so it is not used.
func (l *Loop) reportStall(err error) {
	l.reporting.next = 0
	if !l.mayReport() || l.checkLease() != nil {
		return
	}
	report := l.reporting.last
	report.Error = "tidelog cannot write its log, and does nothing until it can: " + l.clean(err.Error())
	l.clock.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = l.options.Ray.Report(ctx, report)
	})
}

func (l *Loop) buildReport() Report {
	cluster := l.state.Cluster()
	report := Report{Policy: *l.state.Policy(), Learnt: map[string]events.Resources{}}
	for _, node := range l.state.Nodes() {
		if node.Phase.Starting() && l.state.RoleOf(node) == events.RoleWorker {
			phase := node.Phase.String()
			detail := cmp.Or(node.Instance.Problem.Error(), node.Update.Step)
			if detail != "" && node.Phase != aggregate.Joining {
				phase += ": " + detail
			}
			report.Pending = append(report.Pending, PendingNode{
				Type: node.Type, InstanceID: node.Instance.ID, IP: node.Instance.IP,
				Phase: phase, Requested: node.Created.Wall(),
			})
		}
	}
	for _, known := range l.state.Types() {
		report.Learnt[known.Name] = known.Learnt
		if setback := known.Setback; setback.Failures > 0 {
			failure := Failure{Type: known.Name, Reason: setback.Problem.Error(), At: setback.At.Wall()}
			report.Failures = append(report.Failures, failure)
		}
	}
	for _, key := range cluster.Infeasible {
		if waiting := l.state.Demand(key); waiting != nil {
			report.Infeasible = append(report.Infeasible, waiting.Demand)
		}
	}
	switch {
	case !cluster.Provider.Failing.IsZero():
		report.Error = "tidelog cannot list the instances, and launches and removes nothing until it can: " +
			cluster.Provider.Problem.Error()
	case cluster.ConfigError != "":
		report.Error = "tidelog keeps its last good config: " + cluster.ConfigError
	case cluster.OmittedDemands > 0:
		const format = "tidelog launches nothing for %d waiting shape(s), as they are too large or too many"
		report.Error = fmt.Sprintf(format, cluster.OmittedDemands)
	case l.options.Warning != nil:
		report.Error = l.clean(l.options.Warning())
	}
	return report
}
