//go:build system

package durability

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// noise is text that compresses to no less than half.
func noise(random *rand.ChaCha8, size int) string {
	data := make([]byte, size/2)
	_, _ = random.Read(data)
	return "n" + hex.EncodeToString(data)
}

// stillWorld is a cluster whose workers never join, and whose demand the test sets.
func stillWorld(t *testing.T, config string) (w *world, dataDir string) {
	w = &world{gcs: fakegcs.Start(t), dir: t.TempDir()}
	w.gcs.SetNode(fakegcs.Node{Head: true})
	must(t, os.WriteFile(w.path("cluster.yaml"), []byte(config), 0o600))
	must(t, os.WriteFile(w.path("ray"), fmt.Appendf(nil, standIn, w.path("starts")), 0o700))
	must(t, os.Mkdir(w.path("workers"), 0o700))
	t.Setenv("PATH", w.dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TIDELOG_BIN", testbed.Binary(t))
	return w, w.dataDir(t, t.TempDir())
}

// logged counts the events of a kind that are larger than a record can hold.
func logged(t *testing.T, from, kind string) (count int) {
	output, _ := testbed.Try(t, "log", "--from", from, "--kind", kind, "--json")
	for line := range strings.Lines(output) {
		if len(line) > 2*events.MaxRecordSize {
			count++
		}
	}
	return count
}

// runUntilLogged starts a daemon, waits for the count-th large event of a kind, and kills the daemon.
func (w *world) runUntilLogged(t *testing.T, dir, kind string, count int) {
	t.Helper()
	daemon := w.startDaemon(t, dir)
	testbed.Wait(t, "a large "+kind, func() bool {
		if daemon.Exited() {
			t.Fatal("the daemon ended by itself")
		}
		return logged(t, dir, kind) >= count
	})
	w.awaitCommit(t, dir)
	daemon.Kill()
	file := filepath.Join(t.TempDir(), "large.tlog")
	testbed.Tidelog(t, "export", "--from", dir, "-o", file)
	testbed.Tidelog(t, "replay", "--verify", "--from", file)
	if got := logged(t, file, kind); got != count {
		t.Errorf("the log has %d large %s events, want %d", got, kind, count)
	}
}

func TestThousandsOfLongSelectors(t *testing.T) {
	for kind, operator := range map[string]string{"report_infeasible": "", "launch": "!"} {
		t.Run(kind, func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			w, dir := stillWorld(t, strings.Replace(config, "{CPU: 1}", "{CPU: 4000}", 1))
			demands, random := make([]events.Demand, 2500), rand.NewChaCha8([32]byte{})
			for i := range demands {
				demands[i] = events.Demand{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{
					Resources: events.ResourcesOf(map[string]float64{"CPU": 1}),
					Selectors: []events.Selector{{events.ParseTerm("zone", operator+noise(random, 1200))}},
				}}
			}
			w.gcs.SetDemands(demands...)
			w.runUntilLogged(t, dir, kind, 1)
			w.runUntilLogged(t, dir, kind, 1)
		})
	}
}

func TestAConfigOf990Types(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	var text strings.Builder
	text.WriteString(config)
	random := rand.NewChaCha8([32]byte{})
	for i := range 989 {
		fmt.Fprintf(&text, "  t%d: {node_config: {}, max_workers: 1, resources: {CPU: 1", i)
		for range 30 {
			fmt.Fprintf(&text, ", %s: 1", noise(random, 100))
		}
		text.WriteString("}}\n")
	}
	w, dir := stillWorld(t, text.String())
	w.runUntilLogged(t, dir, "config_changed", 1)
	w.runUntilLogged(t, dir, "config_changed", 1)
	edited := strings.Replace(text.String(), "max_workers: 8", "max_workers: 9", 1)
	must(t, os.WriteFile(w.path("cluster.yaml"), []byte(edited), 0o600))
	w.runUntilLogged(t, dir, "config_changed", 2)
}
