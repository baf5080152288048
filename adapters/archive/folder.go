package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidelog/tidelog/adapters/files"
)

// folder is where segments are kept. A file that does not exist is an error that wraps fs.ErrNotExist.
type folder interface {
	// list returns nothing, and no error, for a folder that does not exist yet.
	list(ctx context.Context) (files, folders []string, err error)
	size(ctx context.Context, name string) (int64, error)
	open(ctx context.Context, name string, offset, size int64) (io.ReadCloser, error)
	// put makes a file appear whole and durable, or not at all.
	put(ctx context.Context, name string, write func(io.Writer) error) error
	remove(ctx context.Context, name string) error
	child(name string) folder
	// path names a file, or with "" the folder, for people.
	path(name string) string
}

// IsRemote reports whether a location is in S3.
func IsRemote(location string) bool { return strings.HasPrefix(location, s3Scheme) }

func openFolder(ctx context.Context, options Options) (folder, error) {
	location := options.Location
	switch {
	case IsRemote(location):
		return openS3(ctx, location, options.Region)
	case location == "" || strings.Contains(location, "://"):
		return nil, errors.New("an archive is a directory or s3://BUCKET/PREFIX")
	}
	return directory(location), nil
}

type directory string

func (d directory) path(name string) string  { return filepath.Join(string(d), name) }
func (d directory) child(name string) folder { return directory(d.path(name)) }

func (d directory) list(context.Context) (files, folders []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		} else {
			files = append(files, entry.Name())
		}
	}
	return files, folders, err
}

func (d directory) size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (d directory) open(_ context.Context, name string, offset, size int64) (io.ReadCloser, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, size), file}, nil
}

func (d directory) put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return files.Replace(ctx, d.path(name), 0o600, write)
}

func (d directory) remove(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sweep removes a directory's unfinished files, left by a crash or by a deposed writer, whose rename will now fail.
// writer.json and segments are written concurrently, so ofHolder picks which of the two kinds is removed.
func (w *Writer) sweep(ctx context.Context, ofHolder bool) {
	if IsRemote(w.Location()) {
		return
	}
	names, _, _ := w.folder.list(ctx)
	for _, each := range names {
		target, unfinished := strings.CutPrefix(each, files.Unfinished)
		if unfinished && strings.HasPrefix(target, holderFile) == ofHolder {
			_ = w.folder.remove(ctx, each)
		}
	}
}
