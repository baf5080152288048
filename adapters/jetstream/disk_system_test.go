//go:build system

package jetstream

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// The daemon checks for room first, so only a disk that fills between that and the write gets this far.
func TestARestartRecoversFromAWriteToAFullDisk(t *testing.T) {
	testbed.Need(t, "mount", "umount")
	if !testbed.Isolate(t) {
		return
	}
	disk := t.TempDir()
	must(t, exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk).Run())
	defer func() { must(t, exec.Command("umount", "--lazy", disk).Run()) }()
	e, err := OpenEmbedded(EmbeddedOptions{Dir: filepath.Join(disk, "stream")})
	must(t, err)
	defer e.Close()
	must(t, e.Create(t.Context(), 1))
	must(t, e.Append(t.Context(), 1, record(t, 1)))

	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	e.patience = 2 * time.Second
	next := events.Seq(2)
	for ; e.Append(t.Context(), next, record(t, next)) == nil; next++ {
		if next > 10_000 {
			t.Fatal("appends go on succeeding")
		}
	}
	e.patience = testbed.Patience

	must(t, os.Remove(ballast))
	must(t, e.Restart())
	must(t, e.Append(t.Context(), next, record(t, next)))
	if reached, err := readRun(t, e, 1, next); err != nil || reached != next+1 {
		t.Errorf("reading stopped at @%d of @%d: %v", reached, next, err)
	}
}
