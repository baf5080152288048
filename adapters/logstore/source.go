package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/events"
)

// SourceOptions helps OpenSource find a log.
type SourceOptions struct {
	// Cluster picks among the logs of an archive or a NATS account.
	Cluster, NATSCreds string
	// Logger is told of damage that another copy covered, and of an archive that is out of reach.
	Logger zerolog.Logger
}

// SourceCloser is history opened for a query.
type SourceCloser interface {
	events.Source
	io.Closer
	// Attachment returns what an export carries under name. Other sources have none.
	Attachment(name string) ([]byte, bool)
	// Check looks for the damage that reading every record does not show: in attachments, and in a
	// copy of records that another copy hides.
	Check(ctx context.Context) error
}

// OpenSource opens a stopped daemon's data directory, a .tlog file, an archive or a NATS URL, and never
// changes it. For the directory of a running daemon the error wraps ErrLocked.
func OpenSource(ctx context.Context, spec string, options SourceOptions) (SourceCloser, error) {
	switch {
	case jetstream.IsURL(spec):
		return openNATS(ctx, spec, options)
	case archive.IsRemote(spec):
		return openArchive(ctx, spec, options)
	case strings.Contains(spec, "://"):
		return nil, errors.New("a log is read from a path, an s3:// URL, or a nats:// or tls:// URL")
	}
	info, err := os.Stat(spec)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no log at %s: %w", spec, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.IsDir():
		file, err := archive.OpenFile(ctx, spec)
		if err != nil {
			return nil, err
		}
		return export{file}, nil
	case IsDataDir(spec):
		return openStopped(ctx, dataDir(spec), options.Logger)
	}
	return openArchive(ctx, spec, options)
}

type export struct{ *archive.File }

func (e export) Check(context.Context) error { return e.CheckAttachments() }

// single is a source with one copy of each record and nothing else.
type single struct {
	events.Source
	io.Closer
}

func (single) Attachment(string) ([]byte, bool) { return nil, false }
func (single) Check(context.Context) error      { return nil }

func openArchive(ctx context.Context, location string, options SourceOptions) (SourceCloser, error) {
	opened, err := archive.Open(ctx, archive.Options{Location: location, Cluster: options.Cluster})
	if err != nil {
		return nil, err
	}
	return single{opened, opened}, nil
}

func openNATS(ctx context.Context, url string, options SourceOptions) (SourceCloser, error) {
	settings, err := clusterOptions(url, options.NATSCreds, options.Cluster)
	if err != nil {
		return nil, err
	}
	settings.Warn = func(message string) { options.Logger.Warn().Str("from", "nats").Msg(message) }
	cluster, err := jetstream.Connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	source, err := newRemote(ctx, cluster)
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return single{source, cluster}, nil
}

// remote is a cluster's stream, from its first base to the last record that is known to have been acknowledged.
type remote struct {
	*jetstream.Cluster
	base, marked events.Seq
}

func newRemote(ctx context.Context, cluster *jetstream.Cluster) (*remote, error) {
	marked, err := cluster.NotedHead(ctx)
	if err != nil {
		return nil, err
	}
	first, last, err := cluster.Bounds(ctx)
	switch {
	case err != nil:
		return nil, err
	case last == 0 && marked.Seq == 0:
		return nil, fmt.Errorf("%s holds no log", cluster)
	case last == 0:
		return nil, &events.MissingError{From: 1, To: marked.Seq, Where: cluster.String()}
	}
	base, err := firstBase(ctx, cluster, first, last)
	return &remote{Cluster: cluster, base: max(base, first), marked: marked.Seq}, err
}

func (r *remote) Bounds(ctx context.Context) (first, last events.Seq, err error) {
	first, last, err = r.Cluster.Bounds(ctx)
	return max(first, r.base), max(last, r.marked), err
}
