package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Output writes to a path that the user gave. It follows links, replaces an ordinary file only once all is written, and
// writes straight to a device or a pipe. It never touches source, the file or directory that the content is from.
func Output(ctx context.Context, path, source string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Replace(ctx, behindLinks(path), 0o600, write)
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory: name a file to write", path)
	case belongsTo(path, source):
		return fmt.Errorf("-o %s would overwrite the log that is being read: name another file", path)
	case info.Mode().IsRegular():
		return Replace(ctx, behindLinks(path), info.Mode().Perm(), write)
	}
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(device), device.Close())
}

// behindLinks returns the file that a path leads to, which need not exist. The path must not be a loop of links.
func behindLinks(path string) string {
	for {
		dir, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			path = filepath.Join(resolved, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + string(filepath.Separator) + target
		}
		path = target
	}
}

// belongsTo reports whether a file exists, and is the source or lies within it.
func belongsTo(path, source string) bool {
	whole, err := os.Stat(source)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if part, err := os.Stat(path); err == nil && os.SameFile(part, whole) {
			return true
		}
	}
	return false
}
