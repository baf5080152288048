package commands_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/commands"
)

func TestASnapshotIsRefusedAtItsLimits(t *testing.T) {
	for list, record := range map[string]string{
		"nodes":   `{"id": "n%d", "type": "a", "state": "pending"},`,
		"demands": `{"resources": {"r%d": 1}, "count": 1},`,
	} {
		var text strings.Builder
		fmt.Fprintf(&text, "{%q: [", list)
		for i := range 200_001 {
			fmt.Fprintf(&text, record, i)
		}
		_, err := commands.ReadSnapshot(policyOf(nodeType("a", amounts{"CPU": 1})), "s", strings.NewReader(text.String()))
		if want := "s:1: " + list + "[200000]: a snapshot may hold 200000"; err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
