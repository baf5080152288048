// Package daemon wires the loop to a real log, Ray and provider.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/adapters/outputs"
	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/memory"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Options are the flags of `tidelog run`.
type Options struct {
	// ConfigPath is "" for the default. KubeRay, as NAMESPACE/NAME, takes its place.
	ConfigPath, KubeRay string
	RayAddress          string
	// MetricsListen is "" for Ray's port, and "off" for none.
	MetricsListen string
	Observe       bool
	// Store has the flags. Its DataDir is "" for the cluster's default.
	Store   logstore.Options
	Version string
	Logger  zerolog.Logger
}

// Daemon is a cluster's config, read and ready to run.
type Daemon struct {
	options Options
	cluster providers.Cluster
	stop    context.CancelFunc
	server  *control.Server
	// handover is nil unless the daemon is detached.
	handover *handover
	// archive is the config's archive setting that is in use, and wantedArchive the latest one that was tried.
	archive, wantedArchive string

	// The control socket reads these from other goroutines.
	log     atomic.Pointer[logstore.Store]
	loop    atomic.Pointer[dispatch.Loop]
	stalled atomic.Pointer[error]
	metrics atomic.Pointer[string]
	ready   atomic.Bool
	standby atomic.Bool
	// fleeting says why the history would be lost with the container. unmoved says why an edited archive setting is not
	// used.
	fleeting, unmoved atomic.Pointer[string]
}

// New reads the config. It touches neither the data directory nor Ray.
func New(ctx context.Context, options Options) (*Daemon, error) {
	cluster, err := providers.Open(ctx, providers.Options{
		ConfigPath: options.ConfigPath, KubeRay: options.KubeRay, Observe: options.Observe, Logger: options.Logger,
		CrashedIn: os.Getenv(detach.DataDirVariable),
	})
	if err != nil {
		return nil, err
	}
	settings := cluster.Settings()
	options.Store.Cluster, options.Store.Logger = settings.Policy.Cluster, options.Logger
	options.Store.Region = settings.Region
	if options.Observe {
		options.Store.Cluster += "-observed"
	}
	if options.Store.DataDir == "" {
		options.Store.DataDir, err = locate.DataDir(options.Store.Cluster)
		if err != nil {
			return nil, err
		}
	}
	d := &Daemon{options: options, cluster: cluster}
	// After a crash, the config may name an archive that was refused. The one that the data directory remembers is then
	// kept.
	if os.Getenv(detach.CrashVariable) == "" {
		d.archive = settings.Log.Archive
	}
	return d, nil
}

// DataDir returns the data directory.
func (d *Daemon) DataDir() string { return d.options.Store.DataDir }

// CheckSuccession looks for faults that would keep this daemon from starting, so that they are found before the running
// one is stopped.
func (d *Daemon) CheckSuccession(ctx context.Context) error {
	options := d.options.Store
	options.ArchiveSetting = d.archive
	if err := options.Check(); err != nil {
		return err
	}
	return d.checkMetricsAddress(ctx)
}

// errArchiveEdited ends a loop, so that the log is opened again with another archive.
var errArchiveEdited = errors.New("the archive setting has been edited")

// Run autoscales until ctx ends or a command stops it. It leaves the nodes as they are.
func (d *Daemon) Run(ctx context.Context) error {
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	memory.Pace()
	meters, err := serveMetrics(ctx, d)
	if err != nil {
		return err
	}
	// The socket closes last, as that is how `tidelog stop` knows that all is released.
	defer func() {
		if d.server != nil {
			_ = d.server.Close()
		}
	}()
	started := events.DaemonStarted{Version: d.options.Version, Crash: os.Getenv(detach.CrashVariable)}
	started.Host, _ = os.Hostname()
	if detach.Supervised(d.DataDir()) {
		d.handover = newHandover(d, started.Crash != "")
		go d.handover.watch(ctx)
	}
	for {
		log, journal, err := d.open(ctx)
		if err == nil {
			err = d.lead(ctx, log, dispatch.Options{Journal: journal, Started: started}, meters)
		}
		started.Crash = ""
		deposed := log != nil && errors.Is(err, dispatch.ErrFenced) && !errors.Is(err, logstore.ErrDisplaced)
		switch {
		case ctx.Err() != nil:
			d.options.Logger.Info().Msg("stopped; the nodes stay as they are")
			return nil
		case errors.Is(err, errArchiveEdited):
			d.options.Logger.Info().Msg("opening the log again, as the archive setting has been edited")
		case deposed && log.Replicated():
			d.options.Logger.Warn().Err(err).Msg("no longer the leader")
		default:
			return err
		}
	}
}

// open opens the log. If an edit names an archive that cannot be used, it falls back to the previous archive.
func (d *Daemon) open(ctx context.Context) (*logstore.Store, commands.JournalOptions, error) {
	d.wantedArchive = d.cluster.Settings().Log.Archive
	log, journal, err := d.openWith(ctx, d.wantedArchive)
	if err == nil || d.wantedArchive == d.archive || ctx.Err() != nil {
		d.archive = d.wantedArchive
		d.unmoved.Store(nil)
		return log, journal, err
	}
	d.unmoved.Store(new("the archive that the config names is not used: " + err.Error()))
	d.options.Logger.Error().Msg(*d.unmoved.Load())
	return d.openWith(ctx, d.archive)
}

func (d *Daemon) openWith(
	ctx context.Context, archive string,
) (log *logstore.Store, journal commands.JournalOptions, err error) {
	logger, options := d.options.Logger, d.options.Store
	standing, endStanding := context.WithCancel(ctx)
	defer endStanding()
	defer d.standby.Store(false)
	options.ArchiveSetting = archive
	options.Locked = func() (err error) {
		if d.server == nil {
			d.server, err = control.Serve(d.DataDir(), controlled{d})
		}
		return err
	}
	options.Standby = func() {
		d.standby.Store(true)
		logger.Info().Msg("standing by: another daemon holds the lease")
		// A standby follows config edits too. Otherwise a take-over would undo every edit since it started.
		go d.cluster.Watch(standing,
			func(events.Policy) { logger.Info().Msg("the edited config is ready for a take-over") },
			func(err error) { logger.Warn().Msg("the edited config is not used: " + d.cluster.Redact(err.Error())) })
	}
	options.Accept = func(log *logstore.Store) (err error) {
		journal, err = log.Resume(ctx, d.cluster.Settings().Policy)
		return err
	}
	log, err = logstore.Open(ctx, options)
	if errors.Is(err, logstore.ErrLocked) {
		err = fmt.Errorf("%w; `tidelog stop` ends it, and `tidelog run --detach` replaces it", err)
	}
	return log, journal, err
}

// lead runs the loop on a log, and then closes the log. The caller sets Journal and Started in the options.
func (d *Daemon) lead(ctx context.Context, log *logstore.Store, options dispatch.Options, meters meters) error {
	logger := d.options.Logger
	d.log.Store(log)
	defer d.stepDown(log, meters)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	client, err := ray.New(ray.Options{
		Address: d.options.RayAddress, Log: options.Journal.Log, Observe: d.options.Observe,
		MetricsAddress: meters.address, Warn: func(message string) { logger.Warn().Msg(message) },
	})
	if err != nil {
		return err
	}
	defer client.Close()
	site := providers.Site{
		DataDir: d.DataDir(), RayAddress: d.options.RayAddress, RayUsesToken: client.UsesToken, Logger: logger,
	}
	ports, err := d.cluster.Connect(ctx, site)
	if err != nil {
		return err
	}
	d.checkStorage(ctx, ports, log.ArchiveDir())

	options.Log, options.Ray, options.Provider, options.Updater = log, client, ports.Provider, ports.Updater
	options.Policy, options.Silent, options.Redact = d.cluster.Settings().Policy, d.options.Observe, d.cluster.Redact
	if d.handover != nil {
		options.Ray = d.handover.guard(client, options)
	}
	d.wireReports(&options, meters)
	loop := dispatch.New(options)
	d.loop.Store(loop)
	opened := d.wantedArchive
	go d.cluster.Watch(ctx, func(policy events.Policy) {
		loop.Configure(policy)
		if d.cluster.Settings().Log.Archive != opened && d.options.Store.Archive == "" {
			cancel(errArchiveEdited)
		}
	}, loop.RejectConfig)
	err = loop.Run(ctx)
	return cmp.Or(err, context.Cause(ctx))
}

func (d *Daemon) wireReports(options *dispatch.Options, meters meters) {
	logger, narrator := d.options.Logger, newNarrator(d.options.Logger)
	options.Output = func(node events.NodeID) io.WriteCloser {
		return outputs.Create(d.DataDir(), node, d.cluster.Redact)
	}
	options.Observe = func(step dispatch.Step) {
		meters.Observe(step)
		if !d.ready.Swap(true) {
			logger.Info().Str("cluster", step.State.Policy().Cluster).Str("data_dir", d.DataDir()).Msg("ready")
		}
		narrator.tell(step)
	}
	options.Stalled = func(err error) {
		meters.Stalled(err)
		d.noteStall(err)
	}
	options.Warning = d.warning
}

func (d *Daemon) stepDown(log *logstore.Store, meters meters) {
	d.ready.Store(false)
	d.log.Store(nil)
	d.loop.Store(nil)
	// Clear the stall, so that the next loop reports only its own.
	d.stalled.Store(nil)
	meters.LoopEnded()
	if err := log.Close(); err != nil {
		d.options.Logger.Warn().Err(err).Msg("the log was not closed cleanly")
	}
}
