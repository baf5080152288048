//go:build system

package durability

import (
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// ledger is what a log says about launches and confirmed commands.
type ledger struct {
	commits, epochs, repeats int
	whys                     map[string]int
	// room is how many more instances each launch may have.
	room     map[events.UUID]int
	launchOf map[string]events.UUID
}

func readLedger(t *testing.T, source string) ledger {
	path := filepath.Join(t.TempDir(), "all.tlog")
	testbed.Tidelog(t, "export", "--from", source, "-o", path)
	file, err := archive.OpenFile(t.Context(), path)
	must(t, err)
	defer file.Close()
	first, last, err := file.Bounds(t.Context())
	if must(t, err); first != 1 {
		t.Fatalf("history starts at @%d", first)
	}
	l := ledger{whys: map[string]int{}, room: map[events.UUID]int{}, launchOf: map[string]events.UUID{}}
	for record, err := range file.Read(t.Context(), first, last) {
		must(t, err)
		commit, err := record.Open()
		must(t, err)
		l.commits++
		for _, event := range commit.Events {
			switch event := event.(type) {
			case *events.DaemonStarted:
				l.epochs++
			case *events.Resumed:
				l.whys[event.By.Why]++
			case *events.Launch:
				l.room[event.ID] = event.Count
			case *events.RepeatLaunch:
				l.repeats++
			case *events.InstanceSeen:
				l.launchOf[event.Instance.ID] = event.Instance.Launch
			}
		}
	}
	return l
}

// audit holds the log against what the test saw for itself.
func (w *world) audit(t *testing.T, source string) {
	t.Helper()
	testbed.Tidelog(t, "replay", "--verify", "--from", source)
	l := readLedger(t, source)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, why := range w.acknowledged {
		if l.whys[why] != 1 {
			t.Errorf("the confirmed command %q is in the log %d times", why, l.whys[why])
		}
	}
	seen := map[string]bool{}
	for _, each := range w.workers {
		launch, known := l.launchOf[each.instance]
		switch l.room[launch]--; {
		case seen[each.instance]:
			t.Errorf("%s was started twice", each.instance)
		case !known || !each.gone:
			t.Errorf("%s leaked: known to the log: %v, ended: %v", each.instance, known, each.gone)
		case l.room[launch] < 0:
			t.Errorf("%s is more than the log's launch %s asked for", each.instance, launch)
		}
		seen[each.instance] = true
	}
	if w.mostAlive > maxWorkers {
		t.Errorf("%d workers ran at once, and the limit is %d", w.mostAlive, maxWorkers)
	}
	if len(w.acknowledged) == 0 || len(w.workers) == 0 {
		t.Errorf("there was no load: %d commands, %d workers", len(w.acknowledged), len(w.workers))
	}
	t.Logf("%d commits in %d epochs; %d confirmed commands; %d instances from %d launches, with %d repeats; at most %d alive",
		l.commits, l.epochs, len(w.acknowledged), len(w.workers), len(l.room), l.repeats, w.mostAlive)
}
