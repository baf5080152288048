package sim_test

import (
	"context"
	"fmt"
	"github.com/tidelog/tidelog/replay/sim"
	"os"
	"testing"
)

func TestZZ(t *testing.T) {
	if os.Getenv("ZZ") == "" {
		return
	}
	for seed := range uint64(60) {
		r, _ := sim.Run(context.Background(), sim.Random(seed), sim.Options{})
		fmt.Printf("%d %d %x %v %v\n", seed, len(r.Log.Records), r.Log.Records[len(r.Log.Records)-1].Hash(), r.Outcome, r.Failures)
	}
}
