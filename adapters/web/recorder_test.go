package web

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// The recorder looks only at the nodes that a commit names. This looks at all of them after each commit.
func TestRecorderAgreesWithTheStateInEveryScenario(t *testing.T) {
	for _, path := range append(must(filepath.Glob("../../cmd/tidelog/testdata/scenarios/*.yaml")), stuckNodes) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			log, r := simulateFile(path), newRecorder(1, pageBudget)
			must(replay.Scan(t.Context(), log, replay.ScanOptions{From: 1, To: events.Seq(len(log.Records)), Visit: func(state *aggregate.State, commit events.Commit) error {
				err := r.visit(state, commit)
				checkRecorder(t, r, state)
				return err
			}}))
		})
	}
}

func checkRecorder(t *testing.T, r *recorder, state *aggregate.State) {
	var total, inUse events.Resources
	for _, node := range state.Nodes() {
		l := r.lanes.byID[node.ID]
		if l == nil || l.Name != node.Name() || r.lanes.looks[l.Spells[len(l.Spells)-1][1]] != lookOf(node) {
			t.Fatalf("at @%d, %s is %v, but its lane is %+v", state.Now().Seq, node.Name(), lookOf(node), l)
		}
		if node.Alive {
			total, inUse = total.Plus(node.Life.Total), inUse.Plus(node.InUse)
		}
	}
	if open := slices.DeleteFunc(r.lanes.sorted(), func(l *lane) bool { return l.End != 0 }); len(open) != len(state.Nodes()) {
		t.Fatalf("at @%d, %d lanes are open for %d nodes", state.Now().Seq, len(open), len(state.Nodes()))
	}
	for _, s := range r.chart.series {
		last := s.Points[len(s.Points)-1]
		if math.Abs(last[1+capacity]-total.Get(s.Name).Float())+math.Abs(last[1+use]-inUse.Get(s.Name).Float()) > 1e-6 {
			t.Fatalf("at @%d, %s is charted as %v, but %s of %s is in use", state.Now().Seq, s.Name, last, inUse, total)
		}
	}
}

func TestMarks(t *testing.T) {
	for scenario, kind := range map[string]string{"no-capacity": "failure", "setup-always-fails": "failure", "outdated": "change", "multi-host": "launch"} {
		p := record(t, simulateFile("../../cmd/tidelog/testdata/scenarios/"+scenario+".yaml"), pageBudget)
		if !slices.ContainsFunc(p.Marks, func(m *mark) bool { return m.Kind == kind && m.At > p.Start && m.Text != "" }) {
			t.Errorf("%s has no mark of kind %s", scenario, kind)
		}
	}
}

func TestABudgetKeepsPeaksAndTheStuckNode(t *testing.T) {
	log := simulateFile(stuckNodes)
	full, small := record(t, log, pageBudget), record(t, log, budget{endedLanes: 8, spells: 40, points: 4, marks: 3})
	if len(small.Lanes) > 9 || small.Dropped != len(full.Lanes)-len(small.Lanes) || len(small.Marks) > 3 || small.Grain == 0 {
		t.Errorf("%d lanes, %d dropped, %d marks, grain %d", len(small.Lanes), small.Dropped, len(small.Marks), small.Grain)
	}
	for _, p := range []picture{full, small} {
		cpu := p.Series[slices.IndexFunc(p.Series, func(s *series) bool { return s.Name == events.CPU })]
		peak := slices.MaxFunc(cpu.Points, func(a, b point) int { return int(a[1+demand] - b[1+demand]) })
		if peak[1+demand] != 481 || (p.Grain > 0 && len(cpu.Points) > 4) {
			t.Errorf("demand peaks at %v in %d points, want 481", peak, len(cpu.Points))
		}
		stuck := slices.DeleteFunc(slices.Clone(p.Lanes), func(l *lane) bool {
			return !slices.ContainsFunc(l.Spells, func(s spell) bool { return p.Looks[s[1]].Tone == "leftover" })
		})
		if len(stuck) != 1 {
			t.Errorf("%d lanes are held by an ended job, want 1", len(stuck))
		}
	}
}

func TestCoarsenKeepsLongSpellsExact(t *testing.T) {
	l := lane{Spells: []spell{{0, 0}, {1, 1}, {7, 0}, {8, 2}, {100, 0}}}
	if l.coarsen(10); !slices.Equal(l.Spells, []spell{{0, 1}, {8, 2}, {100, 0}}) {
		t.Errorf("got %v", l.Spells)
	}
}
