package observe

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// clockSkew is how much earlier than its instance a life may seem to have started.
const clockSkew = 30 * time.Second

// nodeIDResource is the resource whose amount names a node under Ray's use_node_id_as_ip.
const nodeIDResource = "NODE_ID_AS_RESOURCE"

// A matcher pairs Ray's lives with the provider's instances, during one observation: by instance id,
// else by address and start time. The lives of a slice all name its first host, and are told apart by address.
// It builds its indexes only when an unknown life, instance or address turns up.
type matcher struct {
	state *aggregate.State
	// builtListed and builtBare say which of the two kinds of index exist. One observation needs only one.
	builtListed, builtBare bool
	// byIP has the newest worker instance at each address.
	byIP map[string]*aggregate.Node
	// loose has all of those that may share theirs, oldest first.
	loose map[string][]*aggregate.Node
	head  *aggregate.Node
	// hosts has the hosts of each replica.
	hosts map[place]*aggregate.Node
	// The bare nodes are those that only Ray knows. Those that name an instance are also listed by where they are.
	bareByID, bareByIP map[string]*aggregate.Node
	bareHosts          map[place]*aggregate.Node
	bareHead           *aggregate.Node
	// ungranted has, for the launches that were asked about, their nodes in the order in which they get instances.
	ungranted map[events.UUID][]*aggregate.Node
}

// A place is an address within a slice.
type place struct{ slice, address string }

// addressAliases returns the ids that a provider reports in place of a life's address under use_node_id_as_ip.
func addressAliases(life events.Life) []string {
	if amount := life.Total.Get(nodeIDResource); amount > 0 {
		return []string{life.RayID, strconv.FormatInt(int64(amount/events.One), 10)}
	}
	return []string{life.RayID}
}

func addresses(life events.Life) []string { return append(addressAliases(life), life.IP) }

func (m *matcher) indexListed() {
	if m.builtListed {
		return
	}
	m.builtListed = true
	m.byIP, m.loose = map[string]*aggregate.Node{}, map[string][]*aggregate.Node{}
	m.hosts = map[place]*aggregate.Node{}
	for _, node := range m.state.Nodes() {
		switch {
		case node.Instance.Role == events.RoleHead:
			m.head = node
		case node.Instance.ID != "":
			if node.Instance.Loose {
				m.loose[node.Instance.IP] = append(m.loose[node.Instance.IP], node)
			} else {
				m.byIP[node.Instance.IP] = node
			}
			if node.Instance.Replica != "" {
				m.hosts[place{node.Instance.Replica, node.Instance.IP}] = node
			}
		}
	}
}

func (m *matcher) indexBare() {
	if m.builtBare {
		return
	}
	m.builtBare = true
	m.bareByID, m.bareByIP = map[string]*aggregate.Node{}, map[string]*aggregate.Node{}
	m.bareHosts = map[place]*aggregate.Node{}
	for _, node := range m.state.Nodes() {
		switch {
		case node.Instance.ID != "" || node.Instance.Role == events.RoleHead || !node.Alive:
		case node.Life.Head:
			m.bareHead = node
		default:
			m.addBare(node)
		}
	}
}

func (m *matcher) addBare(node *aggregate.Node) {
	for _, address := range addressAliases(node.Life) {
		m.bareByIP[address] = node
	}
	if id := node.Life.InstanceID; id != "" {
		m.bareByID[id], m.bareHosts[place{id, node.Life.IP}] = node, node
	} else {
		m.bareByIP[node.Life.IP] = node
	}
}

// nodeFor returns the node on whose instance a new life runs, or nil.
func (m *matcher) nodeFor(life events.Life) *aggregate.Node {
	named := m.state.NodeOfInstance(life.InstanceID)
	switch {
	case life.Head:
		m.indexListed()
		return m.head
	case life.InstanceID == "":
		return m.nodeAt(addresses(life), life)
	case named == nil:
		// Its instance may have yet to be listed, and its IP may still be listed as another's.
		return m.nodeAt(addressAliases(life), life)
	case named.Instance.Role == events.RoleHead:
		return nil
	case named.Instance.LeadsSlice():
		return m.hostFor(life, named)
	}
	return named
}

func (m *matcher) nodeAt(addresses []string, life events.Life) *aggregate.Node {
	m.indexListed()
	for _, address := range addresses {
		// Loose instances may share an address, so a new raylet there goes to one that has none, and displaces no
		// other.
		if at := slices.IndexFunc(m.loose[address], lacksRaylet); at >= 0 && address != "" {
			return m.loose[address][at]
		}
		node := m.byIP[address]
		if node == nil || address == "" || !runsOn(life, node.Instance) {
			continue
		}
		// A life that names its instance is never displaced by one that only shares its address.
		if !node.Alive || node.Life.InstanceID == "" || node.Life.InstanceID == life.InstanceID {
			return node
		}
	}
	return nil
}

func lacksRaylet(node *aggregate.Node) bool { return !node.Alive && !node.Phase.Leaving() }

// hostFor returns the host of a slice on which a life runs, or nil while none is listed at its address.
func (m *matcher) hostFor(life events.Life, lead *aggregate.Node) *aggregate.Node {
	m.indexListed()
	for _, address := range addresses(life) {
		if node := m.hosts[place{lead.Instance.ID, address}]; node != nil && address != "" {
			return node
		}
	}
	if lead.Phase == aggregate.Terminated {
		return lead
	}
	return nil
}

// bareNodeFor returns the node under which Ray has known an instance so far, or nil.
func (m *matcher) bareNodeFor(instance events.Instance) *aggregate.Node {
	m.indexBare()
	node, atAddress := m.bareByID[instance.ID], m.bareByIP[instance.IP]
	if instance.LeadsSlice() || node == nil {
		node = m.bareHosts[place{instance.Replica, instance.IP}]
	}
	if instance.Role == events.RoleHead {
		node = m.bareHead
	} else if node == nil && atAddress != nil && instance.IP != "" && runsOn(atAddress.Life, instance) {
		node = atAddress
	}
	if node == nil || node.Instance.ID != "" || node.Phase == aggregate.Terminated {
		return nil
	}
	return node
}

// runsOn is false for a life that is older than the instance, and so belongs to an earlier holder of its address.
func runsOn(life events.Life, instance events.Instance) bool {
	return life.StartedMS == 0 || life.StartedMS >= instance.StartedMS-clockSkew.Milliseconds()
}

// awaiting returns the node that a launch's next instance goes to, or nil. Cancelled ones come last.
func (m *matcher) awaiting(id events.UUID) *aggregate.Node {
	launch := m.state.Launch(id)
	if launch == nil {
		return nil
	}
	if m.ungranted == nil {
		m.ungranted = map[events.UUID][]*aggregate.Node{}
	}
	nodes, known := m.ungranted[id]
	if !known {
		var cancelled []*aggregate.Node
		for _, node := range m.state.Ungranted(launch) {
			if node.Phase.Leaving() {
				cancelled = append(cancelled, node)
			} else {
				nodes = append(nodes, node)
			}
		}
		nodes = append(nodes, cancelled...)
	}
	for len(nodes) > 0 && (nodes[0].Instance.ID != "" || nodes[0].Phase == aggregate.Terminated) {
		nodes = nodes[1:]
	}
	m.ungranted[id] = nodes
	if len(nodes) == 0 {
		return nil
	}
	return nodes[0]
}
