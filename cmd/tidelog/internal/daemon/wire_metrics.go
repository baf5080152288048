package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/metrics"
	"github.com/tidelog/tidelog/projections"
)

// meters are the daemon's metrics, and the address to publish for them, or "".
type meters struct {
	*metrics.Metrics
	address string
}

// serveMetrics fails only for an address that was asked for. Ray's port may be held by Ray's own
// autoscaler or by another cluster's daemon, and that is no reason not to scale.
func serveMetrics(ctx context.Context, d *Daemon) (meters, error) {
	logger := d.options.Logger
	m := metrics.New(metrics.Options{
		Version: d.options.Version, Hung: d.hung, Findings: d.openFindings,
		FindingsFailed: func(err error) {
			logger.Warn().Msg("the findings in the metrics are not up to date: " + d.cluster.Redact(err.Error()))
		},
	})
	result := meters{Metrics: m}
	address, err := metricsAddress(d.options, d.cluster.Settings().OneMachine, os.Getenv)
	if address == "" {
		return result, err
	}
	listener, err := net.Listen("tcp", address)
	switch {
	case err == nil:
		result.address = listener.Addr().String()
	case d.options.MetricsListen != "":
		return result, metricsError(err)
	default:
		logger.Warn().Err(err).Msg("metrics are not served until the port is free; --metrics-listen names another")
	}
	go func() {
		if listener == nil {
			listener = awaitPort(ctx, address)
			if listener == nil {
				return
			}
		}
		d.metrics.Store(new(listener.Addr().String()))
		logger.Info().Stringer("address", listener.Addr()).Msg("serving metrics")
		if err := m.Serve(ctx, listener); err != nil {
			logger.Warn().Err(err).Msg("metrics are no longer served")
		}
	}()
	return result, nil
}

func (d *Daemon) openFindings(ctx context.Context) ([]projections.Finding, error) {
	source, err := controlled{d}.Source()
	if err != nil {
		return nil, err
	}
	history := projections.New(projections.Options{Source: source, Live: true, CacheDir: locate.CacheDir()})
	return history.OpenFindings(ctx, projections.When{})
}

// checkMetricsAddress accepts one that is free, or held by the daemon that this one is to replace.
func (d *Daemon) checkMetricsAddress(ctx context.Context) error {
	address := d.options.MetricsListen
	if address == "" || address == "off" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener.Close()
	}
	client := control.NewClient(d.DataDir())
	defer client.Close()
	health, askErr := client.Health(ctx, false)
	if askErr != nil && !errors.Is(askErr, control.ErrNoDaemon) {
		return askErr
	}
	if _, held, _ := net.SplitHostPort(health.Metrics); held != "" && strings.HasSuffix(address, ":"+held) {
		return nil
	}
	return metricsError(err)
}

func metricsError(err error) error {
	return fmt.Errorf("--metrics-listen: %w: give a free HOST:PORT, or off", err)
}

// metricsAddress returns where to listen, or "" for nowhere.
func metricsAddress(options Options, oneMachine bool, getenv func(string) string) (string, error) {
	switch {
	case options.MetricsListen == "off":
		return "", nil
	// An observer must not take the port from the autoscaler that it watches.
	case options.MetricsListen != "", options.Observe:
		return options.MetricsListen, nil
	}
	environment, err := clusteryaml.ReadEnvironment(getenv)
	if err != nil {
		return "", err
	}
	host := ""
	if oneMachine {
		// A laptop's cluster has no reason to show itself to the network.
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(environment.MetricsPort)), nil
}

// awaitPort returns nil if ctx ends first.
func awaitPort(ctx context.Context, address string) net.Listener {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if listener, err := net.Listen("tcp", address); err == nil {
				return listener
			}
		}
	}
}
