package projections_test

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/replay/sim"
)

func TestMain(m *testing.M) {
	// Simulations keep little and allocate much, so that collecting at the usual rate takes a quarter of the time.
	debug.SetGCPercent(400)
	m.Run()
}

var sharedLogs sync.Map

// sharedLog simulates once for all the tests that give one key. Each gets a list of the records that it may change.
func sharedLog(key any, simulate func() *sim.Log) *sim.Log {
	once, _ := sharedLogs.LoadOrStore(key, sync.OnceValue(simulate))
	return &sim.Log{Records: slices.Clone(once.(func() *sim.Log)().Records)}
}

func randomLog(seed uint64) *sim.Log {
	return sharedLog(seed, func() *sim.Log { return must(sim.Run(context.Background(), sim.Random(seed), sim.Options{})).Log })
}
