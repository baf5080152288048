package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A workClass is work that a log cannot tell apart: one holder's copies, or those of one shape that no holder names.
type workClass struct {
	classKey
	// each is what one copy takes, and plain the anonymous class of that shape.
	each  events.Resources
	plain *workClass
	// leftAt is when it was first listed as what an ended job left behind, or nil.
	leftAt *time.Duration
}

type classKey struct {
	family
	job, group string
}

// A family is the same code in any job, which is taken to be placed alike and to run about as long.
type family struct {
	kind        events.HolderKind
	name, shape string
}

func (s *workClass) isAnonymous() bool { return s.plain == s }

// A tally counts copies by class, in a fixed order.
type tally []classCount

type classCount struct {
	*workClass
	count int
}

func (t tally) of(s *workClass) int {
	for _, each := range t {
		if each.workClass == s {
			return each.count
		}
	}
	return 0
}

// plus returns a copy with more, or fewer, of a class.
func (t tally) plus(s *workClass, count int) tally {
	t = slices.Clone(t)
	at := slices.IndexFunc(t, func(each classCount) bool { return each.workClass == s })
	if at < 0 {
		at, t = len(t), append(t, classCount{workClass: s})
	}
	t[at].count += count
	return slices.DeleteFunc(t, func(each classCount) bool { return each.count <= 0 })
}

func (t tally) use() (sum events.Resources) {
	for _, each := range t {
		sum = sum.Plus(each.each.Times(each.count))
	}
	return sum
}

// withoutPins leaves out the resources that name a node, as a simulation has other nodes.
func withoutPins(resources events.Resources) events.Resources {
	isPin := func(r events.Resource) bool { return strings.HasPrefix(r.Name, "node:") }
	if !slices.ContainsFunc(resources, isPin) {
		return resources
	}
	return slices.DeleteFunc(slices.Clone(resources), isPin)
}

func (t *tape) anonymous(each events.Resources) *workClass {
	each = withoutPins(each)
	key := classKey{family: family{shape: each.String()}}
	if t.classes[key] == nil {
		s := &workClass{classKey: key, each: each}
		s.plain, t.classes[key] = s, s
	}
	return t.classes[key]
}

// classOf returns a holder's class, and how many copies it stands for.
func (t *tape) classOf(holder events.Holder) (*workClass, int) {
	key := classKey{family: family{kind: holder.Kind, name: holder.Class + holder.Name}, job: holder.Job}
	each, count := holder.Resources, min(max(1, holder.Count), mostNodes)
	if holder.Kind == events.HolderPlacementGroup {
		key.name, key.group = "", holder.ID
		if key.group == "" {
			key.group = holder.Name
		}
		// A group's holder has the sum of its bundles on the node.
		each = nil
		for _, r := range holder.Resources {
			each = each.With(r.Name, r.Amount/events.Amount(count))
		}
		if copiesIn(holder.Resources, each) != count {
			each, count = holder.Resources, 1
		}
	}
	plain := t.anonymous(each)
	key.shape = plain.shape
	if t.classes[key] == nil {
		t.classes[key] = &workClass{classKey: key, each: plain.each, plain: plain}
		t.shapes[plain]++
	}
	if holder.Leftover() && t.classes[key].leftAt == nil {
		t.classes[key].leftAt = new(t.now)
	}
	return t.classes[key], count
}

// tallyOf counts what reserves resources, and the drivers and actors that keep a node without any.
func (t *tape) tallyOf(holders []events.Holder) (counts tally) {
	// What runs inside a group has no resources of its own either, and goes with the group.
	hasGroup := slices.ContainsFunc(holders, func(h events.Holder) bool {
		return h.Kind == events.HolderPlacementGroup
	})
	for _, holder := range holders {
		keeps := holder.Kind == events.HolderDriver || (holder.Kind == events.HolderActor && !hasGroup)
		if !holder.Owned && (keeps || len(holder.Resources) > 0) {
			counts = counts.plus(t.classOf(holder))
		}
	}
	return counts
}

// copiesIn returns how many copies of a shape add up to exactly some amounts, or 0.
func copiesIn(amounts, each events.Resources) int {
	if len(each) == 0 || len(each) != len(amounts) {
		return 0
	}
	copies := amounts[0].Amount / each[0].Amount
	for i, r := range amounts {
		if r.Name != each[i].Name || r.Amount%each[i].Amount != 0 || r.Amount/each[i].Amount != copies {
			return 0
		}
	}
	if copies > mostNodes {
		return 0
	}
	return int(copies)
}

// roomFor returns how many copies of a shape fit in some amounts, up to a limit.
func roomFor(amounts, each events.Resources, limit int) int {
	for _, r := range each {
		limit = int(min(events.Amount(limit), amounts.Get(r.Name)/r.Amount))
	}
	return limit
}
