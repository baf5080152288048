package ssh

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

func TestPinsLastAsLongAsTheirInstances(t *testing.T) {
	p := &pins{dir: t.TempDir()}
	live, ended, hostile := events.Instance{ID: "i-1"}, events.Instance{ID: "i-10", State: events.InstanceGone}, events.Instance{ID: "../i-1,"}
	for _, instance := range []events.Instance{live, ended, hostile} {
		pin := p.begin(instance, 1)
		if err := os.WriteFile(pin, []byte("key"), 0o600); err != nil || filepath.Dir(pin) != p.dir {
			t.Fatalf("pin %s: %v", pin, err)
		}
	}
	expect := func(when string, want int) {
		t.Helper()
		if entries, _ := os.ReadDir(p.dir); len(entries) != want {
			t.Fatalf("%s there are the pins %v, want %d", when, entries, want)
		}
	}
	p.prune(nil, time.Now())
	expect("after a lagging listing", 3)
	later := time.Now().Add(2 * pinGrace)
	p.prune([]events.Instance{live, ended}, later)
	p.prune(nil, later)
	expect("much later", 1)
	p.begin(live, 1)
	expect("in the same tenure", 1)
	p.begin(live, 2)
	expect("in the next tenure", 0)
}

func TestOnlyAddressesAndNamesReachSSH(t *testing.T) {
	config := &clusteryaml.Config{Dialect: table.Provider{ListedHosts: true}}
	for name, fine := range map[string]bool{"gpu-1.lan": true, "192.0.2.1": true, "2001:db8::1": true, "": false, "-oProxyCommand=x": false, "a b": false, "$(x)": false, "u@a": false} {
		if _, _, err := destination(config, events.Instance{ID: name}); (err == nil) != fine {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAHeadThatResolvesToLoopbackIsGivenByName(t *testing.T) {
	config := &clusteryaml.Config{Dialect: table.Provider{ListedHosts: true}}
	stopped := events.Instance{ID: "old", Role: events.RoleHead, State: events.InstanceGone, IP: "192.0.2.9"}
	for ip, want := range map[string]string{"127.0.1.1": "head", "": "head", "192.0.2.1": "192.0.2.1"} {
		if got := headAddress(config, []events.Instance{stopped, {ID: "head", Role: events.RoleHead, State: events.InstanceRunning, IP: ip}}); got != want {
			t.Errorf("%q: got %q, want %q", ip, got, want)
		}
	}
}

func TestTheCureForAChangedKeyDoesNotNameTheUser(t *testing.T) {
	t.Setenv("HOME", "/home/researcher")
	err := (&session{listed: true, host: "a", pin: "/home/researcher/my data/a"}).keyChanged()
	if !strings.Contains(err.Error(), "`rm ~/'my data/a'`") {
		t.Error(err)
	}
}
