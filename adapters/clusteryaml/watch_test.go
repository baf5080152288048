package clusteryaml

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A watched file is looked at only when the test says so.
type watched struct {
	*watcher
	t    *testing.T
	home string
	told []string
}

func watch(t *testing.T, home, text string) *watched {
	w := &watched{t: t, home: home}
	path := filepath.Join(home, "cluster.yaml")
	writeFile(t, path, text)
	w.watcher = newWatcher(WatchOptions{
		Path: path, Options: at(home), Current: parseWith(t, text, at(home)),
		Changed:  func(c *Config) { w.told = append(w.told, fmt.Sprint("max ", c.Policy.MaxWorkers)) },
		Rejected: func(err error) { w.told = append(w.told, strings.TrimPrefix(err.Error(), path)) },
	})
	return w
}

// after takes some looks, and checks how each of the calls that they led to begins.
func (w *watched) after(looks int, want ...string) {
	w.t.Helper()
	for range looks {
		w.look()
	}
	for i := range min(len(want), len(w.told)) {
		w.told[i] = w.told[i][:min(len(w.told[i]), len(want[i]))]
	}
	expect(w.t, "calls", w.told, want)
	w.told = nil
}

func (w *watched) write(text string) { writeFile(w.t, w.Path, text) }

const manyLooks = 10

func TestAnEditIsAppliedOnceWithinThreeLooks(t *testing.T) {
	w := watch(t, t.TempDir(), cloud)
	w.after(manyLooks)
	w.write(edit("10", "7"))
	w.after(3, "max 7")
	w.after(manyLooks)
}

func TestAFileThatIsStillBeingWrittenIsNotRead(t *testing.T) {
	w := watch(t, t.TempDir(), cloud)
	text := ""
	for line := range strings.Lines(edit("10", "7")) {
		text += line
		w.write(text)
		w.after(2)
	}
	w.after(1, "max 7")
}

func TestABadEditIsReportedOnceAndSoIsItsMending(t *testing.T) {
	for text, want := range map[string]string{
		edit("10", "ten"):                        ":3: max_workers must be a whole number",
		"":                                       ": the file is empty",
		cloud[:strings.Index(cloud, "\n  gpu:")]: ": the file looks cut off after",
		cloud[:strings.Index(cloud, "head_node_type: ")]: ": the file has lost its node types",
		edit("us-west-2", "eu-west-1"):                   `: the file now describes cluster "test" (aws eu-west-1)`,
	} {
		w := watch(t, t.TempDir(), cloud)
		w.write(text)
		w.after(manyLooks, want)
		w.write(cloud)
		w.after(manyLooks, "max 10")
	}
}

func TestADeletedFileIsReported(t *testing.T) {
	w := watch(t, t.TempDir(), cloud)
	expect(t, "error", os.Remove(w.Path), nil)
	w.after(manyLooks, ": cannot read the file: no such file")
}

func TestAnEditThatLackedAMountIsAppliedOnceItExists(t *testing.T) {
	w := watch(t, t.TempDir(), cloud)
	w.write(cloud + "file_mounts: {/a: ~/a}\n")
	w.after(manyLooks, ":11: file_mounts")
	writeFile(t, filepath.Join(w.home, "a"), "")
	w.after(manyLooks, "max 10")
}

func TestSyncedFilesChangeOnlyTheFilesHash(t *testing.T) {
	w := watch(t, t.TempDir(), cloud+"cluster_synced_files: [~/data]\nfile_mounts_sync_continuously: true\n")
	before := w.Current
	w.after(manyLooks)
	writeFile(t, filepath.Join(w.home, "data"), "new")
	w.after(slowLooks, "max 10")
	expect(t, "hashes", changes(before, w.Current), "files")
	expect(t, "runtime hash", w.Current.RuntimeHash, before.RuntimeHash)
	expect(t, "contents hash", w.Current.ContentsHash.SHA256, w.Current.Policy.FilesHash)

	w.write("provider: [")
	w.after(manyLooks, ":1: not valid YAML")
	writeFile(t, filepath.Join(w.home, "data"), "newer")
	w.after(manyLooks, "max 10", ":1: not valid YAML")
}

func TestWatchRunsUntilItsContextEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	writeFile(t, path, cloud)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var limits []int
	Watch(ctx, WatchOptions{Path: path, Options: offline, Interval: time.Millisecond, Changed: func(c *Config) {
		if limits = append(limits, c.Policy.MaxWorkers); len(limits) == 2 {
			cancel()
		}
		writeFile(t, path, edit("10", "7"))
	}})
	expect(t, "limits", limits, []int{10, 7})
}

func TestAKeyFileThatIsBackIsReadWithoutAnEdit(t *testing.T) {
	w := watch(t, t.TempDir(), inProvider("disable_node_updaters: true")+"auth: {ssh_private_key: ~/key}\n")
	if got := fmt.Sprint(w.Current.Warnings); !strings.Contains(got, "auth.ssh_private_key names a file that cannot be read") {
		t.Errorf("the warnings are %s", got)
	}
	w.after(manyLooks)
	writeFile(t, filepath.Join(w.home, "key"), "KEY")
	w.after(manyLooks, "max 10")
}
