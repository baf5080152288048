package observe

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// clockSkew is how much earlier than its instance a life may seem to have started.
const clockSkew = 30 * time.Second

// A matcher pairs Ray's lives with the provider's instances, during one observation: by instance id,
// else by IP and start time. It builds its indexes only when an unknown life or instance turns up.
type matcher struct {
	state *aggregate.State
	built bool
	// byIP has the newest worker instance at each address.
	byIP map[string]*aggregate.Node
	head *aggregate.Node
	// The bare nodes are those that only Ray knows.
	bareByID, bareByIP map[string]*aggregate.Node
	bareHead           *aggregate.Node
}

func (m *matcher) build() {
	if m.built {
		return
	}
	m.built = true
	m.byIP = map[string]*aggregate.Node{}
	m.bareByID = map[string]*aggregate.Node{}
	m.bareByIP = map[string]*aggregate.Node{}
	for _, node := range m.state.Nodes() {
		switch {
		case node.Instance.Role == events.RoleHead:
			m.head = node
		case node.Instance.ID != "":
			m.byIP[node.Instance.IP] = node
		case !node.Alive:
		case node.Life.Head:
			m.bareHead = node
		case node.Life.InstanceID != "":
			m.bareByID[node.Life.InstanceID] = node
		default:
			m.bareByIP[node.Life.IP] = node
		}
	}
}

// nodeFor returns the node on whose instance a new life runs, or nil.
func (m *matcher) nodeFor(life events.Life) *aggregate.Node {
	if !life.Head && life.InstanceID != "" {
		if node := m.state.NodeOfInstance(life.InstanceID); node != nil && node.Instance.Role != events.RoleHead {
			return node
		}
		return nil
	}
	m.build()
	if life.Head {
		return m.head
	}
	node := m.byIP[life.IP]
	if node == nil || life.IP == "" || !runsOn(life, node.Instance) {
		return nil
	}
	// A life that names its instance is never displaced by one that only shares its address.
	if !node.Alive || node.Life.InstanceID == "" {
		return node
	}
	return nil
}

// bareNodeFor returns the node under which Ray has known a new instance so far, or nil.
func (m *matcher) bareNodeFor(instance events.Instance) *aggregate.Node {
	m.build()
	node := m.bareByID[instance.ID]
	atAddress := m.bareByIP[instance.IP]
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
