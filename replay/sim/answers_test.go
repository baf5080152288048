package sim

import (
	"bytes"
	"testing"
)

func TestKeptAnswersChangeNoLog(t *testing.T) {
	for seed := range uint64(6) {
		kept, fresh := newWorld(Random(seed), Options{}), newWorld(Random(seed), Options{})
		// The clock asks this before every appointment.
		fresh.clock.leap = func() bool {
			fresh.clock.changes++
			return false
		}
		for _, w := range []*world{kept, fresh} {
			defer w.clock.close()
			if err := w.run(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		a, b := kept.result.Log.Records, fresh.result.Log.Records
		if !bytes.Equal(a[len(a)-1], b[len(b)-1]) {
			t.Errorf("seed %d: the log has %d records, and %d other ones if every read is fresh", seed, len(a), len(b))
		}
	}
}
