package ray

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func TestAViewSaysWhereTheHeadIs(t *testing.T) {
	gcs := startHead(t)
	view := newRig(t, gcs.Address, Options{}).viewAfter(0)
	expect(t, "the address", fmt.Sprint("127.0.0.1:", view.Port), gcs.Address)
	expect(t, "loopback is listed", slices.Contains(view.HeadAddresses, "127.0.0.1"), true)
}

func TestOnlyTheHeadsMachineGivesItsAddresses(t *testing.T) {
	now := time.Now()
	m := machine{addresses: []string{"127.0.0.1", "192.0.2.1"}, read: now}
	for _, c := range []struct {
		reached, headIP string
		local           bool
	}{
		{"127.0.0.2", "192.0.2.9", true}, {"192.0.2.1", "192.0.2.9", true}, {"192.0.2.9", "192.0.2.1", true},
		{"192.0.2.9", "192.0.2.9", false}, {"192.0.2.9", "127.0.0.1", false},
	} {
		nodes := []dispatch.RayNode{
			{Life: events.Life{IP: "192.0.2.1"}}, {Life: events.Life{Head: true, IP: c.headIP}},
		}
		addresses := m.ifHeads(&head{reached: netip.MustParseAddr(c.reached)}, nodes, now)
		expect(t, fmt.Sprint(c), addresses != nil, c.local)
	}
}
