package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Go lets a heap double between collections. The daemon's grows by at most mostGarbage, or by leastPercent of
	// its size if that is more.
	mostGarbage  = 128 << 20
	leastPercent = 25
)

// Pace has the garbage collector spend CPU to keep a large heap from doubling, unless the user has set GOGC.
func Pace() {
	if os.Getenv("GOGC") == "" {
		paceAfterCollection(100)
	}
}

func paceAfterCollection(percent int) {
	// The cleanup runs once a collection has found the pointer's cell unused.
	runtime.AddCleanup(new(*byte), func(before int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := growthPercent(live[0].Value.Uint64())
		if next != before {
			debug.SetGCPercent(next)
		}
		paceAfterCollection(next)
	}, percent)
}

func growthPercent(live uint64) int {
	return max(leastPercent, int(100*mostGarbage/max(live, mostGarbage)))
}
