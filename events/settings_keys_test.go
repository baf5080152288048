package events_test

import (
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestMistypedMetadataKeysAreRefused(t *testing.T) {
	for key, valid := range map[string]bool{"team": true, "cost center": true, "team, user": false, "team user": false, " team": false, "*": false} {
		if err := new(events.Policy).SetJobMetadataKeys([]string{key}); (err == nil) != valid {
			t.Errorf("%q gave %v", key, err)
		}
	}
}
