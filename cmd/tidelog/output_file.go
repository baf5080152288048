package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// writeWhole replaces a file only once all of it is written, and never one of the source that it is made from.
func writeWhole(path, source string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file: name a file to write", path)
	}
	if belongsTo(path, source) {
		return fmt.Errorf("-o %s would overwrite the log that is being read: name another file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".tidelog-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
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
