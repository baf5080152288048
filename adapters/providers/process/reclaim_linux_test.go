package process

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func TestWorkersAreFoundAfterTheDataDirectoryIsReplaced(t *testing.T) {
	standIn(t, "echo Ray runtime started; echo ready; exec sleep 300")
	for name, restores := range map[string]bool{"deleted": false, "restored from an older copy": true} {
		t.Run(name, func(t *testing.T) {
			dir, backup := filepath.Join(t.TempDir(), "a b'ü"), t.TempDir()
			first, neighbour := open(t, dir), open(t, t.TempDir())
			launchAndRead(t, neighbour)
			copied, _ := launchAndRead(t, first)
			must(t, os.CopyFS(backup, os.DirFS(dir)))
			later, _ := launchAndRead(t, first)
			before := list(t, first)
			must(t, os.RemoveAll(dir))
			if restores {
				must(t, os.CopyFS(dir, os.DirFS(backup)))
			}

			link := filepath.Join(t.TempDir(), "link")
			must(t, os.Symlink(filepath.Dir(dir), link))
			dir = filepath.Join(link, filepath.Base(dir))
			open(t, dir)
			p := open(t, dir)
			if after := list(t, p); !reflect.DeepEqual(after, before) {
				t.Fatalf("the workers were %+v, and are %+v", before, after)
			}
			// A new worker waits for the output of the others.
			launchAndRead(t, p)

			pid, _ := copied.number(pidFile)
			must(t, p.Terminate(t.Context(), []string{copied.id}))
			if syscall.Kill(pid, 0) == nil {
				t.Error("the terminated worker still runs")
			}
			pid, _ = later.number(pidFile)
			must(t, syscall.Kill(pid, syscall.SIGKILL))
			testbed.Wait(t, "the killed worker to fail", func() bool {
				instance, err := later.instance()
				must(t, err)
				return instance.State == events.InstanceFailed && strings.Contains(instance.Problem.Message, "137")
			})
		})
	}
}

func TestAWorkersOwnFolderIsLeftAlone(t *testing.T) {
	standIn(t, "echo ready; exec sleep 300")
	dir := t.TempDir()
	w, _ := launchAndRead(t, open(t, dir))
	open(t, dir)
	output, err := os.ReadFile(w.file(outputFile))
	must(t, err)
	if string(output) != "ready\n" {
		t.Errorf("its output has become %q", output)
	}
}
