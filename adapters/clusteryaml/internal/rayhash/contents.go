package rayhash

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
)

// Files are the local paths that are copied to workers. Each list is sorted as written, and ~ expanded after that.
type Files struct {
	Mounts []string
	// Synced paths need not exist.
	Synced []string
	// root is where the paths are read from. A directory's path is hashed, so known hashes need a fixed one.
	root string
}

// MountError says which of the paths could not be read. It holds no path, as those belong to the recipe.
type MountError struct {
	// Index counts through the mounts and then through the synced paths.
	Index int
	Cause error
}

func (e *MountError) Error() string { return e.Cause.Error() }

// Contents returns the hash of the mounts alone, and the ray-file-mounts-contents tag.
func (f Files) Contents() (mounts, all raytags.Hash, err error) {
	return f.hash(func(out io.Writer, path string, _ fs.FileInfo) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(out, file)
		return err
	})
}

// Stamp changes when a name, size or modification time does. It is far cheaper than Contents.
func (f Files) Stamp() (string, error) {
	_, stamp, err := f.hash(func(out io.Writer, _ string, info fs.FileInfo) error {
		_, err := fmt.Fprintln(out, info.Size(), info.ModTime().UnixNano())
		return err
	})
	return stamp.SHA256, err
}

// A reader writes what stands for one regular file.
type reader func(out io.Writer, path string, info fs.FileInfo) error

func (f Files) hash(read reader) (mounts, all raytags.Hash, err error) {
	hash := newHasher()
	mounts = hash.sum()
	for i, path := range slices.Concat(f.Mounts, f.Synced) {
		required := i < len(f.Mounts)
		if err := f.addPath(hash, f.root+path, read); err != nil && (required || !errors.Is(err, fs.ErrNotExist)) {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return raytags.Hash{}, raytags.Hash{}, &MountError{Index: i, Cause: err}
		}
		if required {
			mounts = hash.sum()
		}
	}
	return mounts, hash.sum(), nil
}

func (f Files) addPath(out io.Writer, path string, read reader) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return read(out, path, info)
	case !info.IsDir():
		return errors.New("it is neither a file nor a directory")
	}
	directories := walk(nil, path)
	slices.SortFunc(directories, func(a, b directory) int { return strings.Compare(a.path, b.path) })
	for _, each := range directories {
		_, _ = io.WriteString(out, strings.TrimPrefix(each.path, f.root))
		for _, name := range each.files {
			if err := addEntry(out, each.path, name, read); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEntry gives only the name of a pipe, a socket or a dangling link: reading one would hang or fail.
func addEntry(out io.Writer, parent, name string, read reader) error {
	path := join(parent, name)
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil
	}
	_, _ = io.WriteString(out, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if err := read(out, path, info); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

type directory struct {
	path  string
	files []string
}

// walk follows no links and, like Ray, passes over a directory that it cannot list.
func walk(found []directory, path string) []directory {
	entries, err := os.ReadDir(path)
	if err != nil {
		return found
	}
	here := directory{path: path}
	for _, entry := range entries {
		if entry.IsDir() {
			found = walk(found, join(path, entry.Name()))
		} else {
			here.files = append(here.files, entry.Name())
		}
	}
	return append(found, here)
}

// join does not clean the path, because the path is hashed as the user wrote it.
func join(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }
