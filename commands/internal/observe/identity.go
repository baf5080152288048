package observe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Identity notes whether the Ray that was read is this cluster's, once both views are in. Another cluster's
// Ray knows none of the workers, just as a restarted head does not, so the two must be told apart.
// A head that has been recognised stays so.
func (o *Observer) Identity() {
	cluster := o.state.Cluster()
	if !o.state.Fresh() || o.state.Policy().ReadOnly || (cluster.OwnRayID == cluster.RayID && cluster.Foreign == "") {
		return
	}
	var head events.Life
	var listedHeads []events.Instance
	stranded, known := 0, false
	for _, node := range o.state.Nodes() {
		if node.Alive && node.Life.Head {
			head = node.Life
		}
		switch {
		case node.Instance.State != events.InstanceRunning || !node.Missing.IsZero():
		case node.Instance.Role == events.RoleHead:
			listedHeads = append(listedHeads, node.Instance)
		case o.state.RoleOf(node) != events.RoleWorker:
		case node.Alive:
			known = true
		case !node.Phase.Leaving() && (node.Instance.SetUp || !node.Joined.IsZero()):
			stranded++
		}
	}
	fact := &events.RayIdentified{Address: fmt.Sprintf("%s:%d", head.IP, o.port)}
	if !known {
		fact.Doubt = o.doubt(head, fact.Address, listedHeads, stranded)
	}
	if fact.Doubt == "" || fact.Doubt != cluster.Foreign {
		o.note(fact)
	}
}

// doubt says why a Ray that has none of the cluster's workers may not be its own, or "".
func (o *Observer) doubt(head events.Life, address string, listedHeads []events.Instance, stranded int) string {
	if port := o.state.Policy().RayPort; port != 0 && o.port != 0 && port != o.port {
		return fmt.Sprintf("it is at port %d, but the workers' start commands join port %d", o.port, port)
	}
	same := func(instance events.Instance) bool {
		here := slices.Contains(addresses(head), instance.IP) || slices.Contains(o.headAddresses, instance.IP)
		return here || instance.ID == head.InstanceID
	}
	// A loopback address names any machine.
	listedHeads = slices.DeleteFunc(listedHeads, func(each events.Instance) bool {
		return (each.IP == "" || strings.HasPrefix(each.IP, "127.")) && !same(each)
	})
	if len(listedHeads) > 0 && !slices.ContainsFunc(listedHeads, same) {
		own := listedHeads[0]
		return fmt.Sprintf("its head is at %s, but the cluster's is %s at %s", head.IP, own.ID, own.IP)
	}
	// Two heads cannot share an address, so one at the address of the last is its successor.
	switch cluster := o.state.Cluster(); {
	case stranded == 0 || address == cluster.OwnAddress:
	case len(listedHeads) == 0 || samePlaceOtherPort(cluster, head, o.state.Policy()):
		return "it knows none of the cluster's workers, and is not where their head was"
	}
	return ""
}

// samePlaceOtherPort reports whether the Ray is on the last head's machine, and the config names no port to tell it by.
func samePlaceOtherPort(cluster *aggregate.Cluster, head events.Life, policy *events.Policy) bool {
	return policy.RayPort == 0 && strings.HasPrefix(cluster.OwnAddress, head.IP+":")
}
