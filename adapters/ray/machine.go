package ray

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
)

// interfacesInterval is how long this machine's addresses are taken to stay the same.
const interfacesInterval = 30 * time.Second

// machine is the one that tidelog runs on.
type machine struct {
	// addresses is handed out, so it is replaced rather than changed.
	addresses []string
	read      time.Time
}

// ifHeads returns the machine's IP addresses if it is the head's machine, and else nil.
func (m *machine) ifHeads(h *head, nodes []dispatch.RayNode, now time.Time) []string {
	if m.read.IsZero() || now.Sub(m.read) >= interfacesInterval {
		m.read = now
		if addresses, err := interfaceAddresses(); err == nil {
			m.addresses = addresses
		}
	}
	if h.reached.IsLoopback() || slices.Contains(m.addresses, h.reached.String()) {
		return m.addresses
	}
	if at := slices.IndexFunc(nodes, func(node dispatch.RayNode) bool { return node.Head }); at >= 0 {
		// Every machine has the loopback address that a distant head may give as its own.
		ip, _ := netip.ParseAddr(nodes[at].IP)
		if !ip.IsLoopback() && slices.Contains(m.addresses, ip.String()) {
			return m.addresses
		}
	}
	return nil
}

func interfaceAddresses() ([]string, error) {
	found, err := net.InterfaceAddrs()
	var addresses []string
	for _, each := range found {
		if network, is := each.(*net.IPNet); is {
			addresses = append(addresses, network.IP.String())
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

func portOf(address string) int {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	return port
}
