package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	collectUntil := func(reached func(percent uint64) bool) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 10_000 {
			runtime.GC()
			metrics.Read(percent)
			if reached(percent[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("GOGC stays at %d", percent[0].Value.Uint64())
	}
	large := make([]byte, 5*mostGarbage)
	collectUntil(func(percent uint64) bool { return percent == leastPercent })
	runtime.KeepAlive(large)
	collectUntil(func(percent uint64) bool { return percent == 100 })
}
