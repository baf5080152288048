//go:build system

package durability

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestKillUnderLoad(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	w := newWorld(t)
	dir, random := w.dataDir(t, t.TempDir()), rand.New(rand.NewPCG(3, 4))
	stopWitness := w.witness(t, dir)
	var restarts []time.Duration
	kills := setting(t, "TIDELOG_KILLS", 12)
	for kill := range kills {
		began, daemon := time.Now(), w.startDaemon(t, dir)
		switch kill % 4 {
		case 0:
			// While it opens the log.
			time.Sleep(time.Duration(random.Int64N(int64(120 * time.Millisecond))))
		case 1:
			w.awaitCommit(t, dir)
			restarts = append(restarts, time.Since(began))
			// Around its first shipment to the archive.
			time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
		default:
			w.awaitAction(t)
		}
		if daemon.Exited() {
			t.Fatalf("the daemon ended by itself after %d kills", kill)
		}
		daemon.Kill()
	}
	daemon := w.startDaemon(t, dir)
	w.awaitCommit(t, dir)
	stopWitness()
	w.scaleToZero(t, dir)
	daemon.Kill()
	w.audit(t, dir)
	slices.Sort(restarts)
	t.Logf("%d kills; from start to first confirmed commit: median %v, longest %v", kills, restarts[len(restarts)/2], restarts[len(restarts)-1])
}

// awaitAction returns as a launch or a removal begins: after its command is in the log, and before its outcome is.
func (w *world) awaitAction(t *testing.T) {
	t.Helper()
	changed := func() [2]int64 {
		info, err := os.Stat(w.path("workers"))
		must(t, err)
		return [2]int64{info.ModTime().UnixNano(), int64(len(w.gcs.Drains()))}
	}
	for before, deadline := changed(), time.Now().Add(testbed.Patience); changed() == before; time.Sleep(500 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatal("nothing was launched or removed")
		}
	}
}
