//go:build system

package durability

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// smallDisk mounts a tmpfs, which only the isolated test can see.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	must(t, exec.Command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", dir).Run())
	t.Cleanup(func() { must(t, exec.Command("umount", "--lazy", dir).Run()) })
	return dir
}

func fill(t *testing.T, disk string) (free func()) {
	path := filepath.Join(disk, "ballast")
	if err := os.WriteFile(path, make([]byte, 17<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	return func() { must(t, os.Remove(path)) }
}

func TestAFullDiskStopsAllActionUntilThereIsRoom(t *testing.T) {
	testbed.Need(t, "mount", "umount")
	if !testbed.Isolate(t) {
		return
	}
	w, disk := newWorld(t), smallDisk(t)
	dir := w.dataDir(t, disk)
	daemon := w.startDaemon(t, dir)
	stopWitness := w.witness(t, dir)
	w.awaitLaunch(t)

	free := fill(t, disk)
	testbed.Wait(t, "status to name the full disk", func() bool {
		output, _ := testbed.Try(t, "status", "--from", dir)
		return strings.Contains(output, "is full")
	})
	if _, err := testbed.Try(t, "status", "--check", "--from", dir); err == nil {
		t.Error("status --check passes on a full disk")
	}
	// What was logged before the disk filled may still be starting; the command that cannot be confirmed outlasts that.
	if w.commit(t.Context(), dir) {
		t.Error("a command was confirmed on a full disk")
	}
	started, drains := w.started(), len(w.gcs.Drains())
	// The fleet never matches the demand for long, so a daemon that could act would do so within this.
	time.Sleep(3 * time.Second)
	if w.started() != started || len(w.gcs.Drains()) != drains {
		t.Error("the daemon acted without a log")
	}

	free()
	w.awaitCommit(t, dir)
	w.awaitLaunch(t)
	stopWitness()
	w.scaleToZero(t, dir)
	if status := daemon.Stop(t); status != 0 {
		t.Errorf("the daemon exited with %d", status)
	}
	w.audit(t, dir)
}

func TestRepairTakesTheFleetUpAgain(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	w := newWorld(t)
	dir := w.dataDir(t, t.TempDir())
	daemon := w.startDaemon(t, dir)
	w.awaitCommit(t, dir)
	daemon.Stop(t)

	// The second run launches workers, and is then lost from both the stream and the archive.
	archive, earlier := filepath.Join(dir, "archive"), filepath.Join(t.TempDir(), "archive")
	must(t, os.CopyFS(earlier, os.DirFS(archive)))
	daemon = w.startDaemon(t, dir)
	// A worker of the first run may still be starting, so a launch alone does not show that this run has logged anything.
	w.awaitCommit(t, dir)
	w.awaitLaunch(t)
	daemon.Kill()
	blocks, _ := filepath.Glob(filepath.Join(dir, "stream/jetstream/$G/streams/tidelog/msgs/*.blk"))
	must(t, errors.Join(os.Truncate(blocks[0], 100), os.RemoveAll(archive), os.Rename(earlier, archive)))

	refused := w.startDaemon(t, dir)
	if status := refused.Wait(t); status != 1 || !strings.Contains(refused.Output(), "tidelog repair") {
		t.Fatalf("the daemon exited with %d: %s", status, refused.Output())
	}
	if _, err := testbed.Try(t, "status", "--from", dir); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a query gave %v", err)
	}
	var repairs struct {
		Kept string
		Lost []struct{ From, To events.Seq }
	}
	testbed.Query(t, &repairs, "repair", "--from", dir, "--why", "a bad sector")
	if _, err := os.Stat(repairs.Kept); err != nil || len(repairs.Lost) != 1 {
		t.Errorf("repair reports %+v, %v", repairs, err)
	}
	if output := testbed.Tidelog(t, "repair", "--from", dir); !strings.Contains(output, "sound") {
		t.Errorf("a second repair says %s", output)
	}

	w.startDaemon(t, dir)
	testbed.Wait(t, "removals to be paused", func() bool {
		output, _ := testbed.Try(t, "status", "--from", dir)
		return strings.Contains(output, "removals are paused") && !strings.Contains(output, "no daemon")
	})
	w.awaitCommit(t, dir)
	w.awaitLaunch(t)
	w.scaleToZero(t, dir)
	testbed.Tidelog(t, "replay", "--verify", "--from", dir)
	if output := testbed.Tidelog(t, "log", "--json", "--from", dir); !strings.Contains(output, "a bad sector") {
		t.Error("the repair is not in the log")
	}
}
