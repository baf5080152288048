package sim_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// decidedBy has, for each policy version, a hash of what the first seeds decide.
var decidedBy = map[int]string{2: "0889d656045929e5"}

// A log is verified against the rules of its own version, so one version must always decide alike.
func TestThePolicyVersionRisesWithTheRules(t *testing.T) {
	hash := sha256.New()
	for seed := range uint64(20) {
		for _, record := range play(t, seed) {
			commit, err := record.Open()
			if err != nil {
				t.Fatal(err)
			}
			for _, event := range commit.Events {
				if events.KindOf(event).Class != events.ClassFact {
					if err := json.NewEncoder(hash).Encode(event); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)[:8]); got != decidedBy[commands.PolicyVersion] {
		t.Errorf("the seeds now decide %s. If the rules or the fold have changed since the last release, raise "+
			"commands.PolicyVersion. Then, or if only the simulation has, enter the new hash", got)
	}
}
