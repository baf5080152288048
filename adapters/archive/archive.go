package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"sync"

	"github.com/tidelog/tidelog/adapters/internal/clustername"
	"github.com/tidelog/tidelog/events"
)

// Options says where an archive is.
type Options struct {
	// Location is a directory or s3://BUCKET/PREFIX.
	Location string
	// Cluster names the folder within Location that is this cluster's.
	Cluster string
	// Region is where to look for a bucket first, unless the AWS settings name a region.
	Region string
}

// Archive is a folder of segments. It is an [events.Source], and can be read while a daemon writes it.
type Archive struct {
	folder folder

	// refreshing keeps an older listing from replacing a newer one.
	refreshing sync.Mutex
	mu         sync.Mutex
	segments   listing
	// byCatalog says that segments may lack some that the folder has, between the first and the last.
	byCatalog bool
	readers   map[segment]*reader
}

// maxReaders bounds the indexes kept in memory. A search by time touches about twenty.
const maxReaders = 64

// Open opens an archive for reading. Location may be a cluster's own folder, or the one above it;
// there, Cluster may be left out if only one cluster has a folder.
func Open(ctx context.Context, options Options) (*Archive, error) {
	place, err := openFolder(ctx, options)
	if err != nil {
		return nil, err
	}
	found, err := glance(ctx, place)
	if err != nil {
		return nil, err
	}
	if len(found.segments) > 0 {
		return &Archive{folder: place, segments: found.segments, byCatalog: found.byCatalog}, nil
	}
	token, folders := clustername.Token(options.Cluster), found.folders
	if options.Cluster == "" && len(folders) == 1 {
		// With only one folder, opening it at once saves a request to list it.
		if only := (&Archive{folder: place.child(folders[0])}); only.Glance(ctx) == nil && len(only.segments) > 0 {
			return only, nil
		}
	}
	if options.Cluster == "" {
		token, err = onlyCluster(ctx, place, folders)
		if err != nil {
			return nil, err
		}
	}
	archive := &Archive{folder: place.child(token)}
	if err := archive.Glance(ctx); err != nil {
		return nil, err
	}
	if len(archive.segments) == 0 {
		return nil, fmt.Errorf("%s holds no history of cluster %q", options.Location, options.Cluster)
	}
	return archive, nil
}

func onlyCluster(ctx context.Context, place folder, folders []string) (string, error) {
	var tokens []string
	for _, name := range folders {
		found, err := glance(ctx, place.child(name))
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return "", err
		}
		if len(found.segments) > 0 {
			tokens = append(tokens, name)
		}
	}
	return clustername.Only(place.path(""), tokens)
}

// Location returns the cluster's own folder.
func (a *Archive) Location() string { return a.folder.path("") }

// Refresh lists the folder again. Bounds moves only with it.
func (a *Archive) Refresh(ctx context.Context) error {
	_, err := a.refresh(ctx)
	return err
}

func (a *Archive) refresh(ctx context.Context) (covered []segment, err error) {
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	files, _, err := a.folder.list(ctx)
	if err != nil {
		return nil, err
	}
	segments, covered := arrange(files)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.segments, a.byCatalog = segments, false
	return covered, nil
}

// Glance is a Refresh for queries that uses the catalog, so its cost does not grow with the history. Bounds and reads
// give the same results. In S3, Listed may be wrong about what lies between the oldest and the newest segments.
func (a *Archive) Glance(ctx context.Context) error {
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	found, err := glance(ctx, a.folder)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.segments, a.byCatalog = found.segments, found.byCatalog
	return nil
}

func (a *Archive) goesByCatalog() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byCatalog
}

// Range is a run of records, both ends included.
type Range struct {
	From events.Seq `json:"from"`
	To   events.Seq `json:"to"`
}

// Holdings lists the folder, and returns the runs of records that its segments are named for.
func (a *Archive) Holdings(ctx context.Context) ([]Range, error) {
	names, _, err := a.folder.list(ctx)
	segments, _ := arrange(names)
	return segments.runs(), err
}

// Listed is [Archive.Holdings] as of the latest Refresh.
func (a *Archive) Listed() []Range { return a.listing().runs() }

func (l listing) runs() []Range {
	var runs []Range
	for _, s := range l {
		if n := len(runs); n > 0 && s.first <= runs[n-1].To+1 {
			runs[n-1].To = s.last
		} else {
			runs = append(runs, Range{s.first, s.last})
		}
	}
	return runs
}

func (a *Archive) listing() listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.segments
}

// Bounds implements [events.Source].
func (a *Archive) Bounds(context.Context) (first, last events.Seq, err error) {
	first, last = a.listing().bounds()
	return first, last, nil
}

// Read implements [events.Source].
func (a *Archive) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for next, relisted := from, 0; next <= to; {
			unsure := a.goesByCatalog()
			err := a.readSegment(ctx, next, to, func(record events.Record) bool {
				next, relisted = next+1, 0
				return yield(record, nil)
			})
			// The writer has merged the segment into another since it was listed, or the catalog is out of date.
			if (errors.Is(err, fs.ErrNotExist) && relisted < 3) || (unsure && errors.Is(err, events.ErrDamaged)) {
				relisted++
				err = a.Refresh(ctx)
			}
			if err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

// readSegment reads from..to as far as the segment that holds from goes.
func (a *Archive) readSegment(ctx context.Context, from, to events.Seq, yield func(events.Record) bool) error {
	s, ok := a.listing().atOrAfter(from)
	if !ok {
		return &events.MissingError{From: from, To: to, Where: a.Location()}
	} else if s.first > from {
		return &events.MissingError{From: from, To: s.first - 1, Where: a.Location()}
	}
	file, err := a.cachedReader(ctx, s)
	if err != nil {
		return err
	}
	for record, err := range file.read(ctx, from, min(to, s.last)) {
		if err != nil {
			return err
		}
		if !yield(record) {
			return errStopped
		}
	}
	return nil
}

func (a *Archive) cachedReader(ctx context.Context, s segment) (*reader, error) {
	a.mu.Lock()
	file := a.readers[s]
	a.mu.Unlock()
	if file != nil {
		return file, nil
	}
	file, err := a.openSegment(ctx, s)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.readers == nil || len(a.readers) >= maxReaders {
		a.readers = map[segment]*reader{}
	}
	a.readers[s] = file
	return file, nil
}

func (a *Archive) openSegment(ctx context.Context, s segment) (*reader, error) {
	size, err := a.folder.size(ctx, s.name())
	if err != nil {
		return nil, err
	}
	where := a.folder.path(s.name())
	file, err := newReader(ctx, where, size, func(ctx context.Context, offset, size int64) (io.ReadCloser, error) {
		return a.folder.open(ctx, s.name(), offset, size)
	})
	if errors.Is(err, events.ErrDamaged) || errors.Is(err, errNotTlog) {
		return nil, &events.MissingError{From: s.first, To: s.last, Where: where}
	}
	return file, err
}

// Close releases nothing, as no file stays open between reads. It lets an Archive be used in place of a [File].
func (a *Archive) Close() error { return nil }
