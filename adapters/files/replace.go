// Package files writes files so that a crash leaves either the old content or the new.
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Unfinished is the prefix of a file that is still being written. The file's final name follows it.
const Unfinished = ".unfinished-"

// Replace makes a file appear whole and durable, or not at all. The unfinished file goes as soon as ctx ends,
// even while write is blocked.
func Replace(ctx context.Context, path string, mode fs.FileMode, write func(io.Writer) error) error {
	const longestName = 100
	dir, name := filepath.Dir(path), filepath.Base(path)
	file, err := os.CreateTemp(dir, Unfinished+name[:min(len(name), longestName)]+"-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "cannot write", Path: path, Err: failure.Err}
	} else if err != nil {
		return err
	}
	discard := func() { _ = os.Remove(file.Name()) }
	defer discard()
	defer context.AfterFunc(ctx, discard)()
	if err := write(file); err != nil {
		_ = file.Close()
		return err
	}
	if err := errors.Join(file.Chmod(mode), file.Sync(), file.Close(), ctx.Err()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return Sync(dir)
}

// Write is [Replace] for content that is at hand.
func Write(path string, data []byte, mode fs.FileMode) error {
	return Replace(context.Background(), path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Sync puts a file's content, or a directory's list of names, on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
