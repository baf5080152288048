package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/tidelog/tidelog/adapters/files"
)

// overwrite gives a file new content, and keeps its owner, its mode and its other names.
func overwrite(ctx context.Context, path string, content []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// A rename would replace even a file that this user may not write.
	const mayWrite = 2
	if syscall.Access(path, mayWrite) != nil {
		return fmt.Errorf("%s is not writable: make it so, or leave out --write to print the result", path)
	}
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink == 1 {
		err = files.Output(ctx, path, "", func(replacement io.Writer) error {
			_, err := replacement.Write(content)
			return errors.Join(err, replacement.(*os.File).Chown(int(stat.Uid), int(stat.Gid)))
		})
		if !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	// No new file can take this one's place.
	return os.WriteFile(path, content, info.Mode().Perm())
}
