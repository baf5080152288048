package files

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func TestAnInterruptedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	err := Replace(ctx, path, 0o600, func(w io.Writer) error {
		_, err := w.Write([]byte("new"))
		interrupt()
		// The writer stays blocked until the unfinished file has gone.
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.Gosched() {
			if entries, _ := os.ReadDir(dir); len(entries) == 1 {
				return err
			}
		}
		return errors.New("the unfinished file stays")
	})
	if data, _ := os.ReadFile(path); !errors.Is(err, context.Canceled) || string(data) != "old" {
		t.Errorf("got %v, and the file holds %q", err, data)
	}
}
