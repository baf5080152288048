package ray

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// resendInterval is how often unchanged settings are written again, for a GCS that restarted from Redis.
const resendInterval = 30 * time.Second

var (
	// Unless this flag is 1, `ray status` ignores all reports. The dashboard reads it only once, perhaps before we set
	// it, so its autoscaler panel needs RAY_enable_autoscaler_v2=1 on the head.
	reportsFlagKey = key{"__autoscaler", "__autoscaler_v2_enabled"}
	errorKey       = key{"", "__autoscaling_error"}
)

// reporter remembers the settings that a head has been sent.
type reporter struct {
	turn    *semaphore.Weighted
	head    *head
	sent    time.Time
	config  *raypb.Config
	problem string
	// state is nil unless the latest one is known to have arrived.
	state *raypb.Report
}

// Report replaces what `ray status` shows, and sends drivers the new messages. It writes nothing while there is a
// rival, whose report would be lost, and with it the sign that the rival is alive.
func (c *Client) Report(ctx context.Context, report dispatch.Report) error {
	if c.watching() {
		return nil
	}
	if err := c.reports.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.reports.turn.Release(1)
	view, err := c.current(ctx)
	if err != nil || view.watching || view.Rival != "" {
		return err
	}
	return errors.Join(
		c.sendSettings(ctx, view, report),
		c.sendState(ctx, view, wireReport(report, view.stored.GetVersion())),
		publish(ctx, view, report.News),
	)
}

// sendState leaves out a report that the head has already, because Ray 2.52 prints a warning to every driver
// for each one that it gets.
func (c *Client) sendState(ctx context.Context, view *snapshot, state *raypb.Report) error {
	if proto.Equal(state, c.reports.state) && proto.Equal(state, view.stored) {
		return nil
	}
	c.reports.state = nil
	err := view.head.call(ctx, raypb.ReportState, &raypb.ReportRequest{Report: state}, &raypb.Empty{})
	if err == nil {
		c.reports.state = state
	}
	return err
}

// sendConfig skips an older Ray, which has neither the call nor a library that would read the config.
func sendConfig(ctx context.Context, view *snapshot, config *raypb.Config) error {
	if !view.head.dialect.Has(raypb.ReportConfig) && view.Version.Before("2.52") {
		return nil
	}
	return view.head.call(ctx, raypb.ReportConfig, &raypb.ConfigRequest{Config: config}, &raypb.Empty{})
}

func (c *Client) sendSettings(ctx context.Context, view *snapshot, report dispatch.Report) error {
	r, h, config := &c.reports, view.head, wireConfig(report, view.Nodes)
	unchanged := r.head == h && r.problem == report.Error && proto.Equal(r.config, config)
	if unchanged && c.now().Sub(r.sent) < resendInterval {
		return nil
	}
	r.head = nil
	err := errors.Join(
		h.put(ctx, reportsFlagKey, []byte("1")),
		sendError(ctx, h, report.Error),
		sendConfig(ctx, view, config),
		sendMetricsAddress(ctx, view, c.options.MetricsAddress),
	)
	if err == nil {
		r.head, r.sent, r.config, r.problem = h, c.now(), config, report.Error
	}
	return err
}

func sendError(ctx context.Context, h *head, problem string) error {
	if problem == "" {
		return h.delete(ctx, errorKey)
	}
	return h.put(ctx, errorKey, []byte(printable(problem)))
}

func sendMetricsAddress(ctx context.Context, view *snapshot, address string) error {
	if address == "" {
		return nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host, _, _ = net.SplitHostPort(view.head.address)
		for i := range view.Nodes {
			if view.Nodes[i].Head {
				host = view.Nodes[i].IP
			}
		}
	}
	value := []byte(net.JoinHostPort(host, port))
	// Ray's autoscaler writes this key too, so our value is first marked as harmless, or it would be taken for a
	// rival's.
	if err := view.head.put(ctx, harmlessKey(value), []byte("1")); err != nil {
		return err
	}
	return view.head.put(ctx, metricsKey, value)
}

// wireReport repeats the stored version. An equal one overwrites, and a higher one would shut out the
// reports of an autoscaler that starts later, which would then go unnoticed.
func wireReport(report dispatch.Report, version int64) *raypb.Report {
	wire := &raypb.Report{Version: version}
	machine := func(name string) string {
		if nodeType := report.Policy.Type(name); nodeType != nil {
			return printable(nodeType.InstanceType)
		}
		return ""
	}
	// `ray status` counts entries and ignores their counts, so each node gets its own.
	for _, node := range report.Pending {
		if node.InstanceID == "" {
			wire.Launches = append(wire.Launches, &raypb.Report_Launch{
				InstanceType: machine(node.Type), Type: printable(node.Type), Count: 1,
				RequestedS: max(0, node.Requested.Unix()),
			})
			continue
		}
		// An older `ray status` names the node by its address alone.
		address := cmp.Or(node.IP, node.InstanceID)
		wire.Starting = append(wire.Starting, &raypb.Report_Starting{
			InstanceType: machine(node.Type), Type: printable(node.Type),
			InstanceId: printable(node.InstanceID), Ip: printable(address), Details: printable(node.Phase),
		})
	}
	for _, failure := range report.Failures {
		at := max(0, failure.At.Unix())
		wire.Failures = append(wire.Failures, &raypb.Report_Failure{
			InstanceType: machine(failure.Type), Type: printable(failure.Type), Count: 1,
			Reason: printable(failure.Reason), StartedS: at, FailedS: at,
		})
	}
	for _, demand := range report.Infeasible {
		addInfeasible(wire, demand)
	}
	return wire
}

func addInfeasible(wire *raypb.Report, demand events.Demand) {
	switch {
	case demand.Kind == events.DemandGroup:
		wire.InfeasibleGangs = append(wire.InfeasibleGangs, raypb.GangOf(demand))
	case demand.Kind == events.DemandRequest:
		if wire.InfeasibleFloors == nil {
			wire.InfeasibleFloors = []*raypb.Floor{{}}
		}
		wire.InfeasibleFloors[0].Shapes = append(wire.InfeasibleFloors[0].Shapes, raypb.CountedShapeOf(demand))
	// Ray picks the tasks to fail by their resources alone. Reporting {CPU: 1} with an impossible
	// selector would also fail the plain {CPU: 1} tasks that are waiting for their first node.
	case len(demand.Shape.Selectors) == 0:
		wire.InfeasibleShapes = append(wire.InfeasibleShapes, raypb.ShapeOf(demand.Shape))
	}
}

// wireConfig tells Ray Data which nodes the cluster can grow by. Ray Train refuses a run that needs more than all of
// them together, so what the config leaves out is filled in: what nodes have shown, and a head that has no type.
// If the config gives no resources at all, none are sent, and Train makes no check.
func wireConfig(report dispatch.Report, nodes []dispatch.RayNode) *raypb.Config {
	config, policy := &raypb.Config{}, report.Policy
	if slices.ContainsFunc(policy.Types, func(t events.NodeType) bool { return len(t.Resources) > 0 }) {
		policy.Types = slices.Clone(policy.Types)
		for i, t := range policy.Types {
			policy.Types[i].Resources = t.Resources.Max(report.Learnt[t.Name])
		}
		if at := slices.IndexFunc(nodes, func(node dispatch.RayNode) bool { return node.Head }); at >= 0 {
			if policy.Type(policy.HeadType) == nil {
				policy.HeadType = "(head)"
				policy.Types = append(policy.Types, events.NodeType{Name: policy.HeadType})
			}
			if head := policy.Type(policy.HeadType); head.MaxWorkers == 0 {
				head.Resources = head.Resources.Max(nodes[at].Total)
			}
		}
	}
	for _, nodeType := range policy.Types {
		most := min(nodeType.MaxWorkers, nodeType.HostsIn(policy.MaxWorkers))
		group := &raypb.Config_Group{
			Name: printable(nodeType.Name), Resources: map[string]uint64{},
			MinCount: uint32(nodeType.MinWorkers), MaxCount: -1,
		}
		if nodeType.Name == policy.HeadType {
			group.MinCount++
			most++
		}
		if most < events.Unlimited {
			group.MaxCount = int32(most)
		}
		for _, resource := range nodeType.Resources {
			group.Resources[printable(resource.Name)] = uint64(resource.Amount / events.One)
		}
		config.Groups = append(config.Groups, group)
	}
	return config
}

// publish writes each line in both of the forms that drivers read, since each driver keeps the flag that
// it read first: as a JSON event, and between two markers inside that event's label.
func publish(ctx context.Context, view *snapshot, news []dispatch.News) error {
	if len(news) == 0 {
		return nil
	}
	const marker = ":event_summary:"
	batch := &raypb.PublishRequest_Lines{Pid: "autoscaler"}
	// A driver prints this address with each line, unless it is its own.
	if at := slices.IndexFunc(view.Nodes, func(node dispatch.RayNode) bool { return node.Head }); at >= 0 {
		batch.Ip = printable(view.Nodes[at].IP)
	}
	for _, each := range news {
		message := strings.ReplaceAll(printable(each.Text), marker, " ")
		event := struct {
			Label    string `json:"label"`
			Message  string `json:"message"`
			Severity string `json:"severity"`
		}{marker + strings.ReplaceAll(message, `"`, "'") + marker, message, "INFO"}
		if each.Warning {
			event.Severity = "WARNING"
		}
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(event); err != nil {
			return err
		}
		batch.Lines = append(batch.Lines, strings.TrimSuffix(line.String(), "\n"))
	}
	item := &raypb.PublishRequest_Item{Channel: raypb.Channel_RAY_LOG_CHANNEL, Lines: batch}
	request := &raypb.PublishRequest{Items: []*raypb.PublishRequest_Item{item}}
	return view.head.call(ctx, raypb.Publish, request, &raypb.Acknowledgement{})
}

// printable makes text safe for the terminals that Ray prints it on, and valid as a protobuf string.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if c < ' ' || (c >= 0x7f && c < 0xa0) {
			return ' '
		}
		return c
	}, text)
}
