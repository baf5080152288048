package events

import (
	"maps"
	"slices"
	"strings"
)

// Labels are a node's labels, which selectors match.
type Labels map[string]string

// Term is one condition on a label.
type Term struct {
	Key string `cbor:"1,keyasint" json:"key"`
	// Values are sorted.
	Values []string `cbor:"2,keyasint" json:"values"`
	// Negated terms accept any other value, and a node without the label.
	Negated bool `cbor:"3,keyasint,omitempty" json:"negated,omitempty"`
}

// ParseTerm reads Ray's forms "x", "!x", "in(x,y)" and "!in(x,y)".
func ParseTerm(key, text string) Term {
	text, negated := strings.CutPrefix(text, "!")
	values := []string{text}
	if list, found := strings.CutPrefix(text, "in("); found && strings.HasSuffix(list, ")") {
		values = strings.Split(strings.TrimSuffix(list, ")"), ",")
	}
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	slices.Sort(values)
	return Term{Key: key, Values: values, Negated: negated}
}

// Accepts reports whether the labels meet the condition.
func (t Term) Accepts(labels Labels) bool {
	value, present := labels[t.Key]
	return (present && slices.Contains(t.Values, value)) != t.Negated
}

// String gives forms such as "zone=a" and "zone!=in(a,b)".
func (t Term) String() string {
	values := make([]string, len(t.Values))
	for i, value := range t.Values {
		values[i] = word(value)
	}
	text := strings.Join(values, ",")
	if len(values) != 1 {
		text = "in(" + text + ")"
	}
	if t.Negated {
		return word(t.Key) + "!=" + text
	}
	return word(t.Key) + "=" + text
}

// Selector is a set of terms, sorted by key, that must all hold.
type Selector []Term

// Accepts reports whether the labels meet every term.
func (s Selector) Accepts(labels Labels) bool {
	return !slices.ContainsFunc(s, func(t Term) bool { return !t.Accepts(labels) })
}

// Shape is what one task, actor or bundle needs from a single node.
type Shape struct {
	Resources Resources `cbor:"1,keyasint,omitempty" json:"resources"`
	// Selectors are alternatives: any one may match. With none, every node does.
	Selectors []Selector `cbor:"2,keyasint,omitempty" json:"selectors,omitempty"`
}

// Accepts reports whether a node with these labels may hold the shape.
func (s Shape) Accepts(labels Labels) bool {
	accepts := func(each Selector) bool { return each.Accepts(labels) }
	return len(s.Selectors) == 0 || slices.ContainsFunc(s.Selectors, accepts)
}

// String gives the form "{CPU: 1} zone=a". Different shapes never give the same text.
func (s Shape) String() string {
	if len(s.Selectors) == 0 {
		return s.Resources.String()
	}
	var text strings.Builder
	text.WriteString(s.Resources.String())
	for i, selector := range s.Selectors {
		if i > 0 {
			text.WriteString(" |")
		}
		for _, term := range selector {
			text.WriteString(" " + term.String())
		}
	}
	return text.String()
}

// DemandKind says who asks for resources.
type DemandKind string

// The kinds of demand.
const (
	DemandTasks   DemandKind = "tasks"           // waiting tasks and actors of one shape
	DemandGroup   DemandKind = "placement_group" // one pending placement group
	DemandRequest DemandKind = "requested"       // one shape of request_resources, a floor on the cluster's size
)

// The kinds of demand that tidelog plans for although Ray does not report them. Only the shares of launches name them.
const (
	DemandHeadroom  DemandKind = "headroom"  // one shape of the setting
	DemandDisplaced DemandKind = "displaced" // work that runs on interrupted nodes
)

// BundleForm says that a bundle of request_resources names its resources as Ray Data does. A Shape cannot tell, as it
// leaves out amounts of zero.
type BundleForm string

// The forms. Any other bundle has the form "".
const (
	FormNode BundleForm = "node" // CPU, GPU and memory, even if zero, and nothing else
	FormRest BundleForm = "rest" // every resource of one node, with its address
)

// FormOf returns the form of a bundle as it was written.
func FormOf(bundle map[string]float64) BundleForm {
	lacks := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { _, named := bundle[name]; return !named })
	}
	if len(bundle) == 3 && !lacks(CPU, GPU, Memory) {
		return FormNode
	}
	address := func(name string) bool { return strings.HasPrefix(name, "node:") }
	if !lacks(Memory, ObjectStoreMemory) && slices.ContainsFunc(slices.Sorted(maps.Keys(bundle)), address) {
		return FormRest
	}
	return ""
}

// Strategy is how a placement group's bundles are laid out.
type Strategy string

// Ray's placement strategies.
const (
	Pack         Strategy = "PACK"
	Spread       Strategy = "SPREAD"
	StrictPack   Strategy = "STRICT_PACK"
	StrictSpread Strategy = "STRICT_SPREAD"
)

// Demand is work that waits for resources.
type Demand struct {
	Kind DemandKind `cbor:"1,keyasint" json:"kind"`
	// Shape is empty for a placement group.
	Shape Shape `cbor:"2,keyasint,omitzero" json:"shape,omitzero"`
	// Count is the number of copies of Shape; 1 for a placement group.
	Count int `cbor:"3,keyasint" json:"count"`
	// Group, Strategy and Bundles describe a placement group. Group is its id.
	Group    string   `cbor:"4,keyasint,omitempty" json:"group,omitempty"`
	Strategy Strategy `cbor:"5,keyasint,omitempty" json:"strategy,omitempty"`
	Bundles  []Shape  `cbor:"6,keyasint,omitempty" json:"bundles,omitempty"`
	// Form is set for a requested shape if all its copies have the same one.
	Form BundleForm `cbor:"7,keyasint,omitempty" json:"form,omitempty"`
}

// Need is what one copy of some work asks of a single node.
type Need struct {
	Resources Resources
	// Where lists shapes whose selectors the node must all satisfy.
	Where []Shape
}

// Need returns the need of one copy or, for a placement group, of the bundle at a position. The bundles of a
// STRICT_PACK group are one need.
func (d Demand) Need(bundle int) Need {
	switch {
	case d.Kind != DemandGroup || bundle < 0 || bundle >= len(d.Bundles):
		return Need{Resources: d.Shape.Resources, Where: []Shape{d.Shape}}
	case d.Strategy != StrictPack:
		return Need{Resources: d.Bundles[bundle].Resources, Where: d.Bundles[bundle : bundle+1]}
	}
	need := Need{Where: d.Bundles}
	for _, each := range d.Bundles {
		need.Resources = need.Resources.Plus(each.Resources)
	}
	return need
}

// Accepts reports whether a node with these labels may hold the need.
func (n Need) Accepts(labels Labels) bool {
	return !slices.ContainsFunc(n.Where, func(shape Shape) bool { return !shape.Accepts(labels) })
}

// FitsEmpty reports whether a node with these totals and labels could hold the need if it ran nothing else.
func (n Need) FitsEmpty(total Resources, labels Labels) bool {
	_, lacks := total.Lacks(n.Resources)
	return !lacks && n.Accepts(labels)
}

// DemandKey names a demand for as long as it waits, whatever its count. It is shown to users.
type DemandKey string

// Key returns the demand's name.
func (d Demand) Key() DemandKey {
	switch d.Kind {
	case DemandGroup:
		return DemandKey("placement group " + word(d.Group))
	case DemandRequest, DemandHeadroom, DemandDisplaced:
		return DemandKey(string(d.Kind) + " " + d.Shape.String())
	default:
		return DemandKey(d.Shape.String())
	}
}
