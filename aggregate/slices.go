package aggregate

import (
	"cmp"
	"maps"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// labelSliceName is the label under which Ray gives each host of a TPU slice the name of that slice.
const labelSliceName = "ray.io/tpu-slice-name"

// LeadOf returns the first host of the slice of which a node is a host, or nil. It may have ended.
func (s *State) LeadOf(node *Node) *Node {
	if lead := s.byInstance[node.Instance.Replica]; lead != nil && lead.Instance.LeadsSlice() {
		return lead
	}
	return nil
}

// SliceName returns the resource that all hosts of the node's slice have, and no other node.
func (n *Node) SliceName() string {
	id := cmp.Or(n.Instance.Replica, n.Instance.ID, n.Life.InstanceID)
	return cmp.Or(n.Life.Labels[labelSliceName], id[strings.LastIndexByte(id, '/')+1:])
}

// prediction returns what a node's life says about the next node of its type, if anything. Of a slice only the first
// host counts, as the others lack its head resource. The slice's name is left out, as the next slice will have another.
func (s *State) prediction(node *Node) (life events.Life, found bool) {
	life = node.Life
	if nodeType := s.is.Policy.Type(node.Type); nodeType == nil || !nodeType.Slice {
		return life, true
	}
	life.Total, life.Labels = life.Total.With(node.SliceName(), 0), maps.Clone(life.Labels)
	delete(life.Labels, labelSliceName)
	return life, node.Instance.Replica == "" || node.Instance.LeadsSlice()
}
