package locate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/adapters/outputs"
	"github.com/tidelog/tidelog/events"
)

// Options are the flags with which a command names its cluster.
type Options struct {
	From, Cluster, NATSCreds string
	Logger                   zerolog.Logger
	// Thorough has a daemon list its archive before it reports its health.
	Thorough bool
}

// Spec returns the source that the options name.
func (o Options) Spec() (string, error) {
	if o.From != "" {
		return o.From, nil
	}
	return Dir(o.Cluster)
}

// Log is history, opened for reading.
type Log struct {
	events.Source
	io.Closer
	// DataDir is "" unless the source is a data directory, and Daemon nil unless one runs there.
	DataDir string
	Daemon  *control.Health
	// Live says that the log may still grow.
	Live bool

	stored logstore.SourceCloser
}

// Open opens a source: a data directory through its daemon if one runs, and anything else directly.
func Open(ctx context.Context, options Options) (*Log, error) {
	spec, err := options.Spec()
	if err != nil {
		return nil, err
	}
	// A daemon that is starting or stopping holds the lock for a moment without answering.
	const patience, pause = 15 * time.Second, 50 * time.Millisecond
	for deadline := time.Now().Add(patience); ; _ = retry.Sleep(ctx, pause) {
		log, err := open(ctx, spec, options)
		if !errors.Is(err, logstore.ErrLocked) || ctx.Err() != nil {
			return log, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w, but has not opened its log; see what it prints", err)
		}
	}
}

func open(ctx context.Context, spec string, options Options) (*Log, error) {
	log := &Log{Live: strings.Contains(spec, "://") && !strings.HasPrefix(spec, "s3://")}
	if logstore.IsDataDir(spec) {
		log.DataDir = spec
		client := control.NewClient(spec)
		switch health, err := client.Health(ctx, options.Thorough); {
		case errors.Is(err, control.ErrNoDaemon):
		case err != nil:
			return nil, err
		case !health.Ready && !health.Standby && len(health.Problems) == 0:
			return nil, logstore.ErrLocked
		default:
			log.Source, log.Closer, log.Daemon, log.Live = client, client, &health, true
			return log, nil
		}
	}
	stored, err := logstore.OpenSource(ctx, spec, logstore.SourceOptions{
		Cluster: options.Cluster, NATSCreds: options.NATSCreds, Logger: options.Logger,
	})
	if err != nil {
		return nil, err
	}
	log.Source, log.Closer, log.stored = stored, stored, stored
	return log, nil
}

// Output returns what a node's updater printed, where the source has it.
func (l *Log) Output(node events.NodeID) []byte {
	if l.DataDir != "" {
		return outputs.Read(l.DataDir, node)
	}
	data, _ := l.stored.Attachment(outputs.Name(node))
	return data
}

// Check looks for the damage that reading every record does not show. A daemon has looked if Thorough was set.
func (l *Log) Check(ctx context.Context) error {
	switch {
	case l.stored != nil:
		return l.stored.Check(ctx)
	case l.Daemon.Damage != "":
		return errors.New(l.Daemon.Damage)
	}
	return nil
}
