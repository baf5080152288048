package daemon

import (
	"context"
	"fmt"
	"net"

	"github.com/tidelog/tidelog/adapters/metrics"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// meters are the loop's hooks into the metrics, and the address that serves them, or "".
type meters struct {
	address string
	observe func(dispatch.Step)
	stalled func(error)
}

func serveMetrics(ctx context.Context, d *Daemon) (meters, error) {
	m := metrics.New(metrics.Options{Version: d.options.Version})
	result := meters{observe: m.Observe, stalled: m.Stalled}
	if d.options.MetricsListen == "" || d.options.MetricsListen == "off" {
		return result, nil
	}
	listener, err := net.Listen("tcp", d.options.MetricsListen)
	if err != nil {
		return result, fmt.Errorf("--metrics-listen: %w", err)
	}
	go func() { _ = m.Serve(ctx, listener) }()
	result.address = listener.Addr().String()
	return result, nil
}
