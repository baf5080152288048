package python

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWhichCallCountsAsHung(t *testing.T) {
	ago := func(op string, minutes, limit time.Duration) *pendingCall {
		what := call{op: op, limit: limit * time.Minute, change: op == "create" || op == "terminate"}
		return &pendingCall{call: what, began: time.Now().Add(-minutes * time.Minute)}
	}
	for name, c := range map[string]struct {
		calls []*pendingCall
		hung  string
	}{
		"a listing":                      {[]*pendingCall{ago("nodes", 2, 1), ago("set_up", 9, 0)}, "nodes"},
		"a listing behind a creation":    {[]*pendingCall{ago("nodes", 2, 1), ago("create", 3, 15)}, ""},
		"a creation past its limit":      {[]*pendingCall{ago("nodes", 2, 1), ago("create", 16, 15)}, "create"},
		"a termination with its repeats": {[]*pendingCall{ago("terminate", 11, 10), ago("terminate", 8, 10)}, "terminate"},
		"a frozen process":               {[]*pendingCall{ago("ping", 2, 1), ago("create", 3, 15)}, "ping"},
	} {
		running := &child{pending: map[int]*pendingCall{}}
		for id, each := range c.calls {
			running.pending[id] = each
		}
		got := ""
		if hung := running.hungCall(time.Minute); hung != nil {
			got = hung.op
		}
		expect(t, name, got, c.hung)
	}
}

func TestTheOutputIsBounded(t *testing.T) {
	b := &bridge{dir: t.TempDir()}
	path := filepath.Join(b.dir, outputFile)
	if err := os.WriteFile(path, append(make([]byte, 2*mostOutput), "the end"...), 0o600); err != nil {
		t.Fatal(err)
	}
	b.trimOutput()
	current, _ := os.ReadFile(path)
	earlier, _ := os.ReadFile(path + ".1")
	expect(t, "the sizes", [2]int{len(current), len(earlier)}, [2]int{0, mostOutput})
	expect(t, "whether the latest is kept", bytes.HasSuffix(earlier, []byte("the end")), true)
}
