package projections_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestTuneComesCloseToRunningWhatItRecommends(t *testing.T) {
	for kind, seed := range map[string]uint64{"bursts": 1, "gpus": 1} {
		w := newWorkload(seed, hour)
		workloads[kind](w)
		o := judge(t, w, projections.TuneOptions{})
		if o.Recommended == nil || !o.Check.Trusted || math.Abs(o.cost) > 0.05 || math.Abs(o.waitSeconds) > 2 {
			t.Errorf("%s: %s", kind, o)
		}
	}
}

// twoBursts leaves four nodes idle for most of an hour.
func twoBursts() *workload {
	w := newWorkload(0, hour)
	w.seed, w.settings = 0, object{"idle_timeout_minutes": 20}
	w.nodeType("cpu", cpus(4), 1, 4)
	w.submit(0, "map", cpus(1), 16, 120)
	w.submit(1800, "map", cpus(1), 16, 120)
	return w
}

func TestWhatTuneSays(t *testing.T) {
	for want, change := range map[string]func(w *workload){
		"Nothing is worth changing": func(w *workload) { w.settings["idle_timeout_minutes"] = 0.5 },
		"are estimates too":         func(w *workload) { w.at(3500, "set", object{"idle_timeout_minutes": 0.5}) },
		"compared by node-hours":    func(w *workload) { delete(w.types["cpu"].(object), "price_per_hour") },
		"  cpu:\n      idle_timeout_s: 30": func(w *workload) {
			w.types["cpu"].(object)["idle_timeout_s"] = 1200
		},
		"Do not rely": func(w *workload) { w.at(200, "operator", object{"action": "pause", "only": "removals"}) },
		"consolidate was not tried": func(w *workload) {
			w.settings["consolidate"] = true
			w.at(0, "fault", object{"kind": "cannot_resize"})
			w.submit(100, "serve", cpus(1), 4, 300, "strategy", "SPREAD")
		},
		"pinned to a closed node": func(w *workload) {
			w.settings["idle_timeout_minutes"] = 1
			for at := 100.0; at < 1500; at += 20 {
				w.submit(at, "serve", cpus(1), 1, 40, "strategy", "SPREAD")
			}
		},
		"Recommended: idle": func(w *workload) { w.at(100, "fault", object{"kind": "spot_notice"}) },
	} {
		w := twoBursts()
		change(w)
		got := must(w.run(t, nil).Tune(t.Context(), projections.TuneOptions{})).String()
		if !strings.Contains(got, want) {
			t.Errorf("it does not say %q:\n%s", want, got)
		}
	}
}

func TestTuneEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := twoBursts().run(t, nil).Tune(ctx, projections.TuneOptions{Progress: func(_, _ uint64) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// watched returns the log that an observer with no config would have of the same Ray. Its head has half a CPU.
func watched(t *testing.T, log *sim.Log) *sim.Log {
	t.Helper()
	observer, journal := &sim.Log{}, commands.NewJournal(commands.JournalOptions{Epoch: events.UUID{1}})
	ids := map[events.NodeID]events.NodeID{}
	for _, record := range log.Records {
		commit := must(record.Open())
		journal.Begin(commit.Wall(), commit.Time)
		for _, event := range commit.Events {
			switch e := event.(type) {
			case *events.ConfigChanged:
				e.Policy.ReadOnly, e.Policy.Types, e.Policy.Provider = true, nil, "readonly"
			case *events.RayJoined:
				ids[e.Node] = journal.State().NextNodeID()
				e.Node = ids[e.Node]
				if e.Life.Head {
					e.Life.Total = events.ResourcesOf(map[string]float64{"CPU": 0.5})
				}
			case *events.Heartbeat:
				e.Node = ids[e.Node]
			case *events.HoldersChanged:
				e.Node = ids[e.Node]
			case *events.RayLost:
				e.Node = ids[e.Node]
			case *events.DaemonStarted, *events.RayClusterChanged, *events.DemandChanged, *events.ViewSeen:
			default:
				continue
			}
			journal.Note(event)
		}
		journal.Decide()
		observer.Records = append(observer.Records, must(journal.Seal())...)
	}
	return observer
}

func TestTuneReadsAnObserversLog(t *testing.T) {
	history := projections.New(projections.Options{Source: watched(t, twoBursts().play(t, nil))})
	got := must(history.Tune(t.Context(), projections.TuneOptions{}))
	saysSo := strings.Contains(got.String(), "Another autoscaler")
	if got.Recommended == nil || math.Abs(got.Check.Waited) > 0.1 || !saysSo {
		t.Errorf("%+v\n%s", got.Check, got)
	}
}
