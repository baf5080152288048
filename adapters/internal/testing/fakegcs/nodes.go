package fakegcs

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// Node is a living node. The server adds the resources and the label that name it, as Ray does.
type Node struct {
	// ID is in hex. Left empty, it is made up.
	ID                   string
	InstanceID, Type, IP string
	Head                 bool
	Total, InUse         map[string]float64
	Labels               map[string]string
	// Busy makes it busy even with nothing in use.
	Busy bool
	// CallsItselfIdle makes it idle whatever is in use, as a resize can.
	CallsItselfIdle bool
	// IdleFor is where its idle clock starts.
	IdleFor time.Duration
}

type node struct {
	Node
	info      *raypb.NodeInfo
	status    raypb.Node_Status
	idleSince time.Time
	// encoded lacks the fields that change with every reply.
	encoded []byte
	// drain is set once a drain for a preemption has been accepted.
	drain *raypb.DrainingReply_Drain
	// raylet is nil while the server answers for the node.
	raylet *raylet
}

// SetNode adds a node, or replaces the one with its ID, and returns the ID.
func (s *Server) SetNode(settings Node) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings.ID = cmp.Or(settings.ID, hex.EncodeToString(randomID()))
	n := s.byID[settings.ID]
	if n == nil {
		id, err := hex.DecodeString(settings.ID)
		if err != nil {
			s.t.Error(err)
		}
		n = &node{info: &raypb.NodeInfo{
			Id: id, Ip: "127.0.0.1", Port: s.port, Head: settings.Head, StartedMs: uint64(time.Now().UnixMilli()),
		}}
		s.nodes, s.byID[settings.ID] = append(s.nodes, n), n
	}
	n.Node = settings
	s.refresh(n)
	return settings.ID
}

// Worker describes an idle worker with 8 CPUs and 32 GiB.
func Worker(nodeType, instanceID, ip string) Node {
	return Node{
		InstanceID: instanceID, Type: nodeType, IP: ip,
		Total:  map[string]float64{events.CPU: 8, events.Memory: 32 << 30, events.ObjectStoreMemory: 8 << 30},
		Labels: map[string]string{"ray.io/node-group": nodeType},
	}
}

// Populate adds a number of [Worker] nodes, whose instance ids are "<type>-<number>", and returns their IDs.
func (s *Server) Populate(nodeType string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ip := fmt.Sprintf("127.%d.%d.%d", 1+i>>16, i>>8&255, i&255)
		ids[i] = s.SetNode(Worker(nodeType, fmt.Sprintf("%s-%d", nodeType, i), ip))
	}
	return ids
}

// Churn changes the CPUs in use on the next count living workers, in rotation.
func (s *Server) Churn(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tried := 0; count > 0 && tried < len(s.nodes); tried++ {
		n := s.nodes[s.churned%len(s.nodes)]
		s.churned++
		if n.Head || n.status == raypb.Node_DEAD {
			continue
		}
		used := n.InUse[events.CPU] + 1
		n.InUse, n.IdleFor = nil, 0
		if used <= n.Total[events.CPU] {
			n.InUse = map[string]float64{events.CPU: used}
		}
		s.refresh(n)
		count--
	}
}

// deadListed is how many dead nodes Ray's GCS keeps by default.
const deadListed = 1000

// Kill makes a node die unexpectedly, unless it is dead. It stays listed as dead.
func (s *Server) Kill(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.byID[id]; n != nil && n.status != raypb.Node_DEAD {
		s.bury(n, raypb.NodeInfo_Death_UNEXPECTED)
	}
}

func (s *Server) bury(n *node, reason raypb.NodeInfo_Death_Reason) {
	n.status, n.info.Dead, n.info.Death = raypb.Node_DEAD, true, &raypb.NodeInfo_Death{Reason: reason}
	n.encoded = s.encode(&raypb.Node{Id: n.info.Id, InstanceId: n.InstanceID, Type: n.Type, Ip: n.IP})
	s.dead = append(s.dead, n)
	if len(s.dead) > deadListed {
		s.nodes = slices.DeleteFunc(s.nodes, func(each *node) bool { return each == s.dead[0] })
		delete(s.byID, s.dead[0].ID)
		s.dead = s.dead[1:]
	}
}

func (s *Server) refresh(n *node) {
	wire := &raypb.Node{
		Id: n.info.Id, InstanceId: n.InstanceID, Type: n.Type, Ip: n.IP,
		Total: map[string]float64{"node:" + n.IP: 1}, Available: map[string]float64{},
		Labels: map[string]string{"ray.io/node-id": n.ID},
	}
	maps.Copy(wire.Total, n.Total)
	maps.Copy(wire.Labels, n.Labels)
	if n.Head {
		wire.Total["node:__internal_head__"] = 1
	}
	for name, total := range wire.Total {
		if free := total - n.InUse[name]; free != 0 {
			wire.Available[name] = free
		}
	}
	n.status, n.idleSince, n.encoded = raypb.Node_IDLE, time.Now().Add(-n.IdleFor), s.encode(wire)
	if n.Busy || (len(n.InUse) > 0 && !n.CallsItselfIdle) {
		n.status = raypb.Node_RUNNING
	}
}

// SetDemands replaces all demand. That of request_resources takes the form of Ray's second autoscaler.
func (s *Server) SetDemands(demands ...events.Demand) {
	state := &raypb.State{}
	for _, demand := range demands {
		switch demand.Kind {
		case events.DemandGroup:
			state.Gangs = append(state.Gangs, raypb.GangOf(demand))
		case events.DemandRequest:
			if state.Floors == nil {
				state.Floors = []*raypb.Floor{{}}
			}
			state.Floors[0].Shapes = append(state.Floors[0].Shapes, raypb.CountedShapeOf(demand))
		default:
			state.Waiting = append(state.Waiting, raypb.CountedShapeOf(demand))
		}
	}
	s.SetWireDemand(state)
}

// SetWireDemand is SetDemands for demand that only the wire can express.
func (s *Server) SetWireDemand(state *raypb.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.demand = s.encode(state)
}

// appendState adds the State message as the given field.
// As in Ray, each node carries a version that goes up on every read.
func (s *Server) appendState(reply []byte, field protowire.Number) []byte {
	s.reads++
	now, size := time.Now(), len(s.demand)+128
	for _, n := range s.nodes {
		size += len(n.encoded) + 32
	}
	// The length is filled in last, as a varint padded to five bytes, which saves a copy of the reply.
	reply = append(protowire.AppendTag(slices.Grow(reply, size), field, protowire.BytesType), 0x80, 0x80, 0x80, 0x80, 0)
	start := len(reply)
	var changing []byte
	for _, n := range s.nodes {
		changing = appendNumber(appendNumber(changing[:0], 7, s.reads), 8, int64(n.status))
		if n.status == raypb.Node_IDLE {
			changing = appendNumber(changing, 9, now.Sub(n.idleSince).Milliseconds())
		}
		reply = protowire.AppendTag(reply, 3, protowire.BytesType)
		reply = protowire.AppendVarint(reply, uint64(len(n.encoded)+len(changing)))
		reply = append(append(reply, n.encoded...), changing...)
	}
	reply = append(append(reply, s.demand...), s.encode(&raypb.State{Session: fmt.Sprintf("session_%x", s.id[:4])})...)
	for i := range 5 {
		reply[start-5+i] |= byte((len(reply) - start) >> (7 * i) & 0x7f)
	}
	return reply
}

func appendNumber(data []byte, field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(data, field, protowire.VarintType), uint64(value))
}

// Drains returns the drains that it has been asked for.
func (s *Server) Drains() []*raypb.DrainRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.drains)
}

func (s *Server) drain(request *raypb.DrainRequest) *raypb.DrainReply {
	s.drains = append(s.drains, request)
	switch n := s.byID[hex.EncodeToString(request.NodeId)]; {
	case len(request.NodeId) != raypb.NodeIDSize:
		s.t.Errorf("a drain named a node with %d bytes, which aborts a real GCS", len(request.NodeId))
	case n == nil || n.status == raypb.Node_DEAD:
	case n.Head:
		s.t.Error("the head was drained")
	case request.Reason == raypb.DrainRequest_PREEMPTION && n.status == raypb.Node_IDLE:
		s.bury(n, raypb.NodeInfo_Death_PREEMPTED)
	case request.Reason == raypb.DrainRequest_PREEMPTION:
		n.status = raypb.Node_DRAINING
		n.drain = &raypb.DrainingReply_Drain{NodeId: n.info.Id, DeadlineMs: request.DeadlineMs}
	case n.status == raypb.Node_IDLE:
		s.bury(n, raypb.NodeInfo_Death_IDLE_DRAIN)
	default:
		return &raypb.DrainReply{Message: []byte("the node is no longer idle")}
	}
	return &raypb.DrainReply{Accepted: true}
}

func (s *Server) draining() *raypb.DrainingReply {
	reply := &raypb.DrainingReply{}
	for _, n := range s.nodes {
		if n.status == raypb.Node_DRAINING {
			reply.Drains = append(reply.Drains, n.drain)
		}
	}
	return reply
}
