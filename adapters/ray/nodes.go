package ray

import (
	"bytes"
	"encoding/hex"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	headResource     = "node:__internal_head__"
	implicitResource = "node:__internal_implicit_resource_"
	nodeIDLabel      = "ray.io/node-id"
	olderNodeIDLabel = "ray.io/node_id"
	groupLabelPrefix = "_PG_"
	groupIDLength    = 36
	// maxIdleMS keeps the loop's sums of durations far from overflow.
	maxIdleMS = int64(50 * 365 * 24 * time.Hour / time.Millisecond)
)

// The fields of a raypb.Node.
const (
	tagID        = 1<<3 | delimited
	tagInstance  = 2<<3 | delimited
	tagType      = 3<<3 | delimited
	tagAvailable = 4<<3 | delimited
	tagTotal     = 5<<3 | delimited
	tagDynamic   = 6<<3 | delimited
	tagStatus    = 8<<3 | varint
	tagIdle      = 9<<3 | varint
	tagIP        = 10<<3 | delimited
	tagActivity  = 12<<3 | delimited
	tagLabel     = 13<<3 | delimited
)

// nodeCache decodes nodes, and makes a node's values anew only when its fields have changed.
type nodeCache struct {
	seed    maphash.Seed
	records map[[raypb.NodeIDSize]byte]*record
	round   uint64
	living  int
	// undescribed nodes have joined or died since the node table was last read, and unasked says that some are new.
	undescribed map[*record]struct{}
	unasked     bool
	// deaths is handed out, so it is replaced rather than changed.
	deaths map[string]events.Death
}

type record struct {
	id    [raypb.NodeIDSize]byte
	life  events.Life
	inUse events.Resources
	// present is the totals as Ray has them now. It differs from the life's while the node is closed.
	present events.Resources
	closed  bool
	// A node's bytes differ in every reply: they hold the reply's version, and Ray writes maps in any order. Sums of
	// the fields' hashes depend on neither.
	lifeSum, availableSum uint64
	decoded, dead         bool
	round                 uint64
}

func newNodeCache() nodeCache {
	return nodeCache{
		seed: maphash.MakeSeed(), records: map[[raypb.NodeIDSize]byte]*record{}, undescribed: map[*record]struct{}{},
	}
}

// decodeNode appends the node if it is alive.
func (c *nodeCache) decodeNode(nodes *[]dispatch.RayNode, data []byte) error {
	var (
		id                    []byte
		status                raypb.Node_Status
		idleMS                int64
		lifeSum, availableSum uint64
		hasBundles            bool
	)
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case tagID:
			id = f.bytes
		case tagInstance, tagType, tagTotal, tagIP, tagLabel:
			lifeSum += maphash.Bytes(c.seed, f.whole)
		case tagAvailable:
			availableSum += maphash.Bytes(c.seed, f.whole)
		case tagDynamic:
			name, _, _ := decodeEntry(f.bytes)
			hasBundles = hasBundles || bytes.HasPrefix(name, []byte(groupLabelPrefix))
		case tagStatus:
			status = raypb.Node_Status(f.number)
		case tagIdle:
			idleMS = int64(f.number)
		}
	}
	if f.err != nil || len(id) != raypb.NodeIDSize {
		return f.err
	}
	r := c.record([raypb.NodeIDSize]byte(id), status == raypb.Node_DEAD)
	if r.round == c.round {
		return nil
	}
	r.round = c.round
	if r.dead {
		return nil
	}
	changed := !r.decoded || r.lifeSum != lifeSum
	if changed {
		r.life = decodeLife(data, r.life)
		r.unmark()
	}
	if changed || r.availableSum != availableSum {
		r.inUse = decodeInUse(data, r.present)
	}
	r.decoded, r.lifeSum, r.availableSum = true, lifeSum, availableSum

	// A status that is new to us counts as busy, which keeps the node.
	node := dispatch.RayNode{Life: r.life, InUse: r.inUse, Activity: events.Busy, Door: r.door()}
	// A resize makes a raylet forget that its CPUs are in use. If no worker runs there, it then calls itself idle.
	falselyIdle := status == raypb.Node_IDLE && r.inUse.Get(events.CPU) > 0
	switch {
	case falselyIdle:
	case status == raypb.Node_IDLE:
		node.Activity = events.Idle
		node.IdleFor = time.Duration(min(max(idleMS, 0), maxIdleMS)) * time.Millisecond
	case status == raypb.Node_DRAINING:
		node.Activity = events.Draining
	}
	node.Reserved = hasBundles && node.Activity != events.Idle && (falselyIdle || onlyResourcesInUse(data))
	*nodes = append(*nodes, node)
	return nil
}

// unmark removes closedMark from freshly decoded totals, and restores the CPUs that it has when open.
func (r *record) unmark() {
	at, marked := find(r.life.Total, closedMark)
	r.present, r.closed = r.life.Total, marked
	if marked {
		open := max(r.present[at].Amount, r.present.Get(events.CPU))
		r.present = slices.Delete(r.present, at, at+1)
		r.life.Total = setAmount(slices.Clone(r.present), events.CPU, open)
	}
}

func (r *record) door() events.Door {
	switch {
	case !r.closed:
		return events.DoorOpen
	case r.present.Get(events.CPU) > r.inUse.Get(events.CPU):
		return events.DoorAjar
	default:
		return events.DoorClosed
	}
}

// onlyResourcesInUse reads Ray's sentences on why a node is busy. Workers that run something, arguments that are
// being fetched and stored objects each have their own, and one that is new to us counts as work.
func onlyResourcesInUse(data []byte) (only bool) {
	for f := (fields{rest: data}); f.next(); {
		if f.tag != tagActivity {
			continue
		}
		isResource := bytes.HasPrefix(f.bytes, []byte("Resource: "))
		if !isResource || bytes.Contains(f.bytes, []byte(events.ObjectStoreMemory)) {
			return false
		}
		only = true
	}
	return only
}

func (c *nodeCache) record(id [raypb.NodeIDSize]byte, dead bool) *record {
	r := c.records[id]
	if r != nil && r.dead == dead {
		return r
	}
	if r == nil {
		r = &record{id: id, life: events.Life{RayID: hex.EncodeToString(id[:])}}
		c.records[id] = r
	}
	r.dead, c.undescribed[r], c.unasked = dead, struct{}{}, true
	return r
}

// sweep forgets the nodes that Ray no longer lists.
func (c *nodeCache) sweep() {
	cloned := false
	for id, r := range c.records {
		if r.round == c.round {
			continue
		}
		delete(c.records, id)
		delete(c.undescribed, r)
		if !cloned {
			c.deaths, cloned = maps.Clone(c.deaths), true
		}
		delete(c.deaths, r.life.RayID)
	}
}

func decodeLife(data []byte, earlier events.Life) events.Life {
	life := events.Life{RayID: earlier.RayID, StartedMS: earlier.StartedMS}
	for f := (fields{rest: data}); f.next(); {
		switch f.tag {
		case tagInstance:
			life.InstanceID = text(f.bytes)
		case tagType:
			life.Type = shared(f.bytes)
		case tagIP:
			life.IP = text(f.bytes)
		case tagTotal:
			rawName, _, amount := decodeEntry(f.bytes)
			life.Head = life.Head || string(rawName) == headResource
			if !setAside(rawName) {
				life.Total = append(life.Total, events.Resource{Name: shared(rawName), Amount: amount})
			}
		case tagLabel:
			if name, value, _ := decodeEntry(f.bytes); string(name) != nodeIDLabel {
				if life.Labels == nil {
					life.Labels = events.Labels{}
				}
				life.Labels[shared(name)] = shared(value)
			}
		}
	}
	if life.Labels == nil {
		life.Labels = earlier.Labels
	}
	life.Total = withoutZeros(sortedByName(life.Total))
	return life
}

// decodeInUse starts from the totals, because Ray leaves out a resource of which none is available.
func decodeInUse(data []byte, total events.Resources) events.Resources {
	var room [8]events.Resource
	used := append(events.Resources(room[:0]), total...)
	for f := (fields{rest: data}); f.next(); {
		if f.tag == tagAvailable {
			name, _, free := decodeEntry(f.bytes)
			if at, found := find(total, string(name)); found {
				used[at].Amount = total[at].Amount - free
			}
		}
	}
	return append(events.Resources(nil), withoutZeros(used)...)
}

// decodeEntry reads one entry of a map from strings to either strings or doubles.
func decodeEntry(data []byte) (name, value []byte, amount events.Amount) {
	for f := (fields{rest: data}); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			name = f.bytes
		case 2<<3 | delimited:
			value = f.bytes
		case 2<<3 | double:
			amount = events.AmountOf(math.Float64frombits(f.number))
		}
	}
	return name, value, amount
}

// setAside reports whether a resource only names a node, or is a placement group's share of another.
func setAside(name []byte) bool {
	namesNode := bytes.HasPrefix(name, []byte("node:")) && !bytes.HasPrefix(name, []byte(implicitResource))
	return namesNode || groupIDIn(name) != nil
}

// groupIDIn gives the id, in hex, of the group whose share of another resource this one is, or nil.
func groupIDIn(name []byte) []byte {
	// The forms are <resource>_group_<id> and <resource>_group_<index>_<id>.
	at := bytes.LastIndex(name, []byte("_group_"))
	if at < 0 {
		return nil
	}
	id := name[at+len("_group_"):]
	index, rest, indexed := bytes.Cut(id, []byte("_"))
	if indexed && len(index) > 0 && len(bytes.Trim(index, "0123456789")) == 0 {
		id = rest
	}
	if len(id) != groupIDLength || len(bytes.Trim(id, "0123456789abcdef")) > 0 {
		return nil
	}
	return id
}

// shared is text, interned, for the names that every node repeats.
func shared(data []byte) string { return unique.Make(text(data)).Value() }

func find(resources events.Resources, name string) (at int, found bool) {
	return slices.BinarySearchFunc(resources, name, func(each events.Resource, name string) int {
		return strings.Compare(each.Name, name)
	})
}

// amountIn is Get for a node, which may have thousands of resources.
func amountIn(resources events.Resources, name string) events.Amount {
	if at, found := find(resources, name); found {
		return resources[at].Amount
	}
	return 0
}

// sortedByName keeps the last of several amounts of one name, as a map would.
func sortedByName(resources events.Resources) events.Resources {
	slices.Reverse(resources)
	slices.SortStableFunc(resources, func(a, b events.Resource) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(resources, func(a, b events.Resource) bool { return a.Name == b.Name })
}

func setAmount(resources events.Resources, name string, amount events.Amount) events.Resources {
	at, found := find(resources, name)
	if found {
		resources[at].Amount = amount
		return resources
	}
	return slices.Insert(resources, at, events.Resource{Name: name, Amount: amount})
}

func withoutZeros(resources events.Resources) events.Resources {
	resources = slices.DeleteFunc(resources, func(each events.Resource) bool { return each.Amount <= 0 })
	if len(resources) == 0 {
		return nil
	}
	return resources
}
