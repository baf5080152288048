// Package daemon wires the loop to a real log, Ray and provider.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/control"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/outputs"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/store"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// Options are the flags of `tidelog run`.
type Options struct {
	// ConfigPath is "" for the default. KubeRay, as NAMESPACE/NAME, takes its place.
	ConfigPath, KubeRay string
	RayAddress          string
	// MetricsListen is "" for Ray's port, and "off" for none.
	MetricsListen string
	Observe       bool
	// Store's DataDir is "" for the cluster's default. Its Cluster, Logger and Standby are filled in here.
	Store   store.Options
	Version string
	Logger  zerolog.Logger
}

// Daemon is a cluster's config, read and ready to run.
type Daemon struct {
	options Options
	cluster cluster
	stop    context.CancelFunc

	// These tell the control socket how far the daemon is.
	log     atomic.Pointer[store.Store]
	loop    atomic.Pointer[dispatch.Loop]
	stalled atomic.Pointer[error]
	metrics atomic.Pointer[string]
	ready   atomic.Bool
	standby atomic.Bool
}

// New reads the config. It touches neither the data directory nor Ray.
func New(ctx context.Context, options Options) (*Daemon, error) {
	cluster, err := openCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	name := cluster.policy().Cluster
	if options.Store.Cluster = name; options.Observe {
		options.Store.Cluster = name + "-observed"
	}
	if options.Store.DataDir == "" {
		if options.Store.DataDir, err = locate.DataDir(options.Store.Cluster); err != nil {
			return nil, err
		}
	}
	return &Daemon{options: options, cluster: cluster}, nil
}

// DataDir returns the data directory.
func (d *Daemon) DataDir() string { return d.options.Store.DataDir }

// Run autoscales until ctx ends or a command stops it. It leaves the nodes as they are.
func (d *Daemon) Run(ctx context.Context) error {
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	meters, err := serveMetrics(ctx, d)
	if err != nil {
		return err
	}
	var server *control.Server
	// The socket closes last, as that is how `tidelog stop` knows that all is released.
	defer func() {
		if server != nil {
			_ = server.Close()
		}
	}()
	serve := func() (err error) {
		if server == nil {
			server, err = control.Serve(d.DataDir(), controlled{d})
		}
		return err
	}
	for {
		err := d.lead(ctx, meters, serve)
		if ctx.Err() != nil {
			d.options.Logger.Info().Msg("stopped; the nodes stay as they are")
			return nil
		}
		if !errors.Is(err, dispatch.ErrFenced) || d.options.Store.NATSURL == "" {
			return err
		}
		d.options.Logger.Warn().Err(err).Msg("no longer the leader")
	}
}

// lead takes the log and runs the loop on it. serve is called once the data directory is locked.
func (d *Daemon) lead(ctx context.Context, meters meters, serve func() error) (err error) {
	logger, storeOptions := d.options.Logger, d.options.Store
	storeOptions.Logger = logger
	standing, endStanding := context.WithCancel(ctx)
	storeOptions.Standby = func() {
		d.standby.Store(true)
		logger.Info().Err(serve()).Msg("standing by: another daemon holds the lease")
		// To take over with the config of its start would undo every edit since, and remove nodes above an old limit.
		go d.cluster.watch(standing,
			func(events.Policy) { logger.Info().Msg("the edited config is ready for a take-over") },
			func(err error) { logger.Warn().Msg("the edited config is not used: " + d.cluster.redact(err.Error())) })
	}
	log, err := store.Open(ctx, storeOptions)
	endStanding()
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("%w; `tidelog stop` ends it, and `tidelog run --detach` replaces it", err)
	}
	if err != nil {
		return err
	}
	defer func() {
		d.ready.Store(false)
		d.log.Store(nil)
		d.loop.Store(nil)
		// A stall ends with its loop, and the next one reports only its own.
		d.stalled.Store(nil)
		meters.LoopEnded()
		if err := log.Close(); err != nil {
			logger.Warn().Err(err).Msg("the log was not closed cleanly")
		}
	}()
	d.standby.Store(false)
	d.log.Store(log)
	if err := serve(); err != nil {
		return err
	}
	journal, err := resume(ctx, log, d.cluster.policy(), d.DataDir())
	if err != nil {
		return err
	}
	return d.runLoop(ctx, log, journal, meters)
}

func (d *Daemon) runLoop(ctx context.Context, log *store.Store, journal commands.JournalOptions, meters meters) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	logger := d.options.Logger
	client, err := ray.New(ray.Options{
		Address: d.options.RayAddress, Log: journal.Log, Observe: d.options.Observe, MetricsAddress: meters.address,
		Warn: func(message string) { logger.Warn().Msg(message) },
	})
	if err != nil {
		return err
	}
	defer client.Close()
	fleet, err := d.cluster.connect(ctx, d.options)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	narrator := newNarrator(logger)
	loop := dispatch.New(dispatch.Options{
		Log: log, Journal: journal, Policy: d.cluster.policy(), Started: events.DaemonStarted{Version: d.options.Version, Host: host},
		Ray: client, Provider: fleet.provider, Updater: fleet.updater, Silent: d.options.Observe, Redact: d.cluster.redact,
		Output: func(node events.NodeID) io.WriteCloser { return outputs.Create(d.DataDir(), node) },
		Observe: func(step dispatch.Step) {
			meters.Observe(step)
			if !d.ready.Swap(true) {
				logger.Info().Str("cluster", step.State.Policy().Cluster).Str("data_dir", d.DataDir()).Msg("ready")
			}
			narrator.tell(step)
		},
		Stalled: func(err error) {
			meters.Stalled(err)
			d.noteStall(err)
		},
	})
	d.loop.Store(loop)
	go d.cluster.watch(ctx, loop.Configure, loop.RejectConfig)
	return loop.Run(ctx)
}

func (d *Daemon) noteStall(err error) {
	if err == nil {
		d.stalled.Store(nil)
		d.options.Logger.Info().Msg("the log can be written again")
	} else if d.stalled.Swap(&err) == nil {
		d.options.Logger.Error().Err(err).Msg("the log cannot be written; nothing is done until it can")
	}
}

// resume folds the log to its end, and refuses one that belongs to another cluster.
func resume(ctx context.Context, log events.Source, policy events.Policy, dataDir string) (commands.JournalOptions, error) {
	journal := commands.JournalOptions{Log: events.UUID(uuid.New()), Epoch: events.UUID(uuid.New())}
	_, last, err := log.Bounds(ctx)
	if err != nil || last == 0 {
		return journal, err
	}
	if journal.From, err = replay.Scan(ctx, log, replay.ScanOptions{From: last, To: last}); err != nil {
		if errors.Is(err, events.ErrDamaged) {
			err = fmt.Errorf("%w; `tidelog repair --from %s` keeps the damaged store and carries the log on", err, dataDir)
		}
		return journal, err
	}
	journal.Log = journal.From.Chain.Last.Log
	identity := func(p *events.Policy) string {
		return fmt.Sprintf("cluster %q (provider %q, region or namespace %q)", p.Cluster, p.Provider, p.Scope)
	}
	if state := journal.From.State; !state.Cluster().Configured.IsZero() && identity(state.Policy()) != identity(&policy) {
		return journal, fmt.Errorf("the log in %s belongs to %s, not to %s; give this cluster its own --data-dir", dataDir, identity(state.Policy()), identity(&policy))
	}
	return journal, nil
}
