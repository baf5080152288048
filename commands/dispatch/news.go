package dispatch

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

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
