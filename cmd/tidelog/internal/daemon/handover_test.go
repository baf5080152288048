package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/logstore"
)

// The cluster files of these tests.
const (
	fileTop      = "cluster_name: real\nprovider: {type: readonly}\nhead_start_ray_commands:\n"
	plainFile    = fileTop + "  - ray start --head\n"
	scalerFile   = fileTop + "  - ray start --head --no-monitor\n  - tidelog run --detach\n"
	observerFile = fileTop + "  - ray stop; ray start --head\n  - tidelog run --observe --detach\n"
	brokenFile   = plainFile + "max_workers: many\n"
	foreignFile  = "cluster_name: another\nprovider: {type: readonly}\n"
)

// handoverRig is a detached daemon's handover beside a port that stands for Ray. Nothing watches its file, so it
// meets each edit before that is in force.
type handoverRig struct {
	*handover
	t       *testing.T
	options Options
	ray     net.Listener
	said    strings.Builder
	stopped context.Context
}

func newHandoverRig(t *testing.T, file string, observe bool) *handoverRig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &handoverRig{t: t, ray: listener}
	r.options = Options{
		ConfigPath: filepath.Join(t.TempDir(), "cluster.yaml"), RayAddress: listener.Addr().String(), Observe: observe,
		Store: logstore.Options{DataDir: t.TempDir()}, Logger: zerolog.New(&r.said),
	}
	r.edit(file)
	r.start(false)
	return r
}

func (r *handoverRig) edit(file string) {
	err := os.WriteFile(r.options.ConfigPath, []byte(file), 0o600)
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *handoverRig) start(afterCrash bool) {
	d, err := New(r.t.Context(), r.options)
	if err != nil {
		r.t.Fatal(err)
	}
	r.stopped, d.stop = context.WithCancel(r.t.Context())
	r.handover = newHandover(d, afterCrash)
}

// Each of these shows the handover a view, and returns the error that the loop gets.

func (r *handoverRig) rayGoesOn() error {
	return r.check(r.t.Context(), sighting{"first", 7}, sighting{"first", 7}, nil)
}

func (r *handoverRig) rayIsFirstSeen() error {
	return r.check(r.t.Context(), sighting{}, sighting{head: "first"}, nil)
}

func (r *handoverRig) rayIsSlow() error {
	return r.check(r.t.Context(), sighting{head: "first"}, sighting{}, context.DeadlineExceeded)
}

func (r *handoverRig) rayStops() error {
	_ = r.ray.Close()
	return r.check(r.t.Context(), sighting{head: "first"}, sighting{}, errors.New("no answer"))
}

func (r *handoverRig) rayRestarts() error {
	return r.check(r.t.Context(), sighting{head: "first"}, sighting{head: "second"}, nil)
}

func (r *handoverRig) monitorRuns() error {
	return r.check(r.t.Context(), sighting{"first", 7}, sighting{"first", 8}, nil)
}

// expectStop also requires that the loop is kept from the view, and that the reason is printed once.
func (r *handoverRig) expectStop(viewErr error, occasion string) {
	r.t.Helper()
	if r.stopped.Err() == nil || viewErr == nil || strings.Count(r.said.String(), occasion) != 1 {
		r.t.Errorf("the daemon's end is %v and the view's error %v, and it said: %s", r.stopped.Err(), viewErr, &r.said)
	}
}

func (r *handoverRig) expectNoStop(viewErrs ...error) {
	r.t.Helper()
	if r.stopped.Err() != nil || errors.Is(errors.Join(viewErrs...), errHandedOver) {
		r.t.Errorf("the daemon gave up: %s", &r.said)
	}
}

func TestADaemonThatIsTakenOutOfTheFileStops(t *testing.T) {
	edits := map[string]struct {
		from, to string
		observe  bool
	}{
		"the way back":              {scalerFile, plainFile, false},
		"back to observing":         {scalerFile, observerFile, false},
		"the end of observing":      {observerFile, plainFile, true},
		"from observing to scaling": {observerFile, scalerFile, true},
	}
	occasions := map[string]func(*handoverRig) error{
		"Ray has stopped":                 (*handoverRig).rayStops,
		"Ray has restarted":               (*handoverRig).rayRestarts,
		"Ray's own autoscaler is running": (*handoverRig).monitorRuns,
	}
	for name, edit := range edits {
		for occasion, happen := range occasions {
			t.Run(name+", when "+occasion, func(t *testing.T) {
				r := newHandoverRig(t, edit.from, edit.observe)
				r.edit(edit.to)
				r.expectStop(happen(r), occasion)
				r.expectStop(happen(r), occasion)
			})
		}
	}
}

func TestTheEditAloneStopsNoDaemon(t *testing.T) {
	r := newHandoverRig(t, scalerFile, false)
	// A restart before the edit does not count.
	r.expectNoStop(r.rayRestarts())
	r.edit(plainFile)
	r.expectNoStop(r.rayIsFirstSeen(), r.rayGoesOn(), r.rayIsSlow())
}

func TestADaemonOutlastsRay(t *testing.T) {
	for name, edit := range map[string]struct{ from, to string }{
		"while the file starts it":           {scalerFile, scalerFile + "max_workers: 3\n"},
		"if the file never started it":       {plainFile, plainFile + "max_workers: 3\n"},
		"if the file started only observers": {observerFile, plainFile},
		"if the file does not load":          {scalerFile, brokenFile},
		"if the file is empty":               {scalerFile, ""},
		"if the file is another cluster's":   {scalerFile, foreignFile},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHandoverRig(t, edit.from, false)
			r.edit(edit.to)
			r.expectNoStop(r.monitorRuns(), r.rayRestarts(), r.rayStops())
		})
	}
}

func TestADaemonThatWasAddedToTheFileLaterStopsToo(t *testing.T) {
	r := newHandoverRig(t, plainFile, false)
	r.edit(scalerFile)
	r.expectNoStop(r.rayRestarts())
	r.edit(plainFile)
	r.expectStop(r.rayRestarts(), "Ray has restarted")
}

func TestACrashKeepsWhatTheFileOnceSaidAndAStartByHandDoesNot(t *testing.T) {
	r := newHandoverRig(t, scalerFile, false)
	r.edit(plainFile)
	r.start(true)
	r.expectStop(r.rayRestarts(), "Ray has restarted")
	for _, afterCrash := range []bool{false, true} {
		r.start(afterCrash)
		r.expectNoStop(r.rayRestarts())
	}
}

func TestRaysEndIsNoticedBetweenViews(t *testing.T) {
	r := newHandoverRig(t, scalerFile, false)
	r.edit(plainFile)
	r.start(true)
	_ = r.ray.Close()
	r.watch(r.stopped)
	r.expectStop(r.stopped.Err(), "Ray has stopped")
}
