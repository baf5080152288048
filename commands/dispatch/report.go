package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/observe"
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

// gatherNews sums a step up for drivers, in the words of Ray's own autoscalers, which people search for.
func (l *Loop) gatherNews(step []events.Event) {
	const (
		adding     = "Adding %d node(s) of type %s.%s"
		removing   = "Removing %d node(s) of type %s (%s)."
		restarting = "Restarting %d node(s) of type %s (%s)."
		losing     = "About to lose %d node(s) of type %s (%s)."
		failed     = "Failed to launch %d node(s) of type %s. %s"
	)
	type line struct {
		format, nodeType, detail string
		warning                  bool
	}
	var lines []line
	counts := map[line]int{}
	count := func(each line, nodes int) {
		if counts[each] == 0 {
			lines = append(lines, each)
		}
		counts[each] += nodes
	}
	r, changed, resized := &l.reporting, false, false
	refusals := map[events.UUID]string{}
	for _, event := range step {
		switch e := event.(type) {
		case *events.Heartbeat, *events.NodeVerdict, *events.ViewSeen, *events.HoldersChanged,
			*events.DemandChanged, *events.Shortfall, *events.Fit, *events.Close, *events.Reopen, *events.Resized:
			continue
		case *events.RayJoined, *events.RayLost:
			resized = true
		case *events.Launch:
			count(line{format: adding, nodeType: e.Type}, e.Count)
		case *events.Terminate:
			if node := l.state.Node(e.Node); node.Removal.Failures == 0 && node.Instance.ID != "" {
				count(line{format: removing, nodeType: node.Type, detail: string(e.Reason)}, 1)
			}
		case *events.Update:
			if e.Mode == events.UpdateRecover {
				nodeType := l.state.Node(e.Node).Type
				count(line{format: restarting, nodeType: nodeType, detail: "lost contact with raylet"}, 1)
			}
		case *events.LaunchFailed:
			refusals[e.Launch] = e.Problem.Error()
		case *events.Interrupted:
			nodeType := l.state.Node(e.Node).Type
			count(line{format: losing, nodeType: nodeType, detail: string(e.Notice), warning: true}, 1)
		case *events.ExpiryWarning:
			r.tellExpiry(e)
		case *events.ReportInfeasible:
			r.tellInfeasible(e.Demands)
		}
		changed = true
	}
	for _, node := range slices.Backward(l.state.Ended()) {
		if node.Ended.Seq != l.state.Now().Seq {
			break
		}
		if problem, refused := refusals[node.Launch]; refused && node.Instance.ID == "" {
			count(line{format: failed, nodeType: node.Type, detail: problem, warning: true}, 1)
		}
	}
	for _, each := range lines {
		r.tell(News{Text: fmt.Sprintf(each.format, counts[each], each.nodeType, each.detail), Warning: each.warning})
	}
	if resized {
		r.tellSize(l.state.Nodes())
	}
	if changed {
		r.next = min(r.next, r.rested)
	}
}

// tellInfeasible warns of the demands that the latest report did not have.
func (r *reporter) tellInfeasible(keys []events.DemandKey) {
	const format = "No available node types can fulfill %s. `tidelog why --pending` says what each lacks."
	told := make(map[events.DemandKey]bool, len(r.last.Infeasible))
	for _, demand := range r.last.Infeasible {
		told[demand.Key()] = true
	}
	keys = slices.DeleteFunc(slices.Clone(keys), func(key events.DemandKey) bool { return told[key] })
	for _, key := range keys[max(0, len(keys)-mostNews):] {
		r.tell(News{Warning: true, Text: fmt.Sprintf(format, observe.Clip(string(key)))})
	}
}

func (r *reporter) tellExpiry(warning *events.ExpiryWarning) {
	const (
		request   = "request_resources is dropped in %s unless a driver runs (request_expiry_s)."
		leftovers = "What job %s has left behind is ended in %s unless it is used (leak_expiry_s)."
	)
	switch {
	case warning.Withdrawn:
	case warning.Job == "":
		r.tell(News{Warning: true, Text: fmt.Sprintf(request, warning.In)})
	default:
		r.tell(News{Warning: true, Text: fmt.Sprintf(leftovers, warning.Job, warning.In)})
	}
}

func (r *reporter) tell(news News) {
	if !slices.Contains(r.news, news) || !news.Warning {
		r.news = append(r.news[max(0, len(r.news)-mostNews+1):], news)
	}
}

func (r *reporter) tellSize(nodes []*aggregate.Node) {
	var cpus, gpus float64
	for _, node := range nodes {
		if node.Alive {
			cpus, gpus = cpus+node.Life.Total.Get(events.CPU).Float(), gpus+node.Life.Total.Get(events.GPU).Float()
		}
	}
	size := fmt.Sprintf("Resized to %s CPUs.", events.AmountOf(cpus))
	if gpus > 0 {
		size = fmt.Sprintf("Resized to %s CPUs, %s GPUs.", events.AmountOf(cpus), events.AmountOf(gpus))
	}
	if size != r.size && r.size != "" {
		r.news = slices.DeleteFunc(r.news, func(news News) bool { return news.Text == r.size })
		r.tell(News{Text: size})
	}
	r.size = size
}
