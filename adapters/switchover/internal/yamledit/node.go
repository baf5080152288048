package yamledit

import (
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// A node is a value and its place in the text.
type node struct {
	kind   yaml.Kind
	source *yaml.Node
	parent *node
	// A new value replaces the text from slot to end. Start is at the anchor or tag, and body after them.
	slot, start, body, end int
	flow                   bool
	entries                []entry
	// target is what an alias names, and aliases are those that name this node.
	target  *node
	aliases []*node
	// meant is the meaning, once it has been asked for.
	meant any
}

// An entry is an item of a list or a pair of a mapping. It starts at its dash or key.
type entry struct {
	key   string
	merge bool
	start int
	value *node
}

func (n *node) resolved() *node {
	if n.target != nil {
		return n.target
	}
	return n
}

// inFlow reports whether the node stands between brackets.
func (n *node) inFlow() bool { return n.parent != nil && n.parent.flow }

// index returns which of the node's own entries a step names, or -1. Of repeated keys it is the last, as in Ray.
func (n *node) index(step string) int {
	if n.kind == yaml.SequenceNode {
		return indexOf(n.meaning().([]any), step)
	}
	for i, e := range slices.Backward(n.entries) {
		if e.key == step {
			return i
		}
	}
	return -1
}

// find returns the entry that a step names, through aliases and merge keys.
func (n *node) find(step string) *entry {
	n = n.resolved()
	if i := n.index(step); i >= 0 {
		return &n.entries[i]
	}
	for _, base := range n.bases() {
		if found := base.find(step); found != nil {
			return found
		}
	}
	return nil
}

// bases returns the mappings that are merged into this one, the strongest first.
func (n *node) bases() (bases []*node) {
	for _, e := range slices.Backward(n.entries) {
		value := e.value.resolved()
		switch {
		case !e.merge:
		case value.kind == yaml.SequenceNode:
			for _, item := range value.entries {
				bases = append(bases, item.value.resolved())
			}
		default:
			bases = append(bases, value)
		}
	}
	return bases
}

// at returns the node at a path, or nil.
func (n *node) at(path Path) *node {
	for _, step := range path {
		found := n.find(step)
		if found == nil {
			return nil
		}
		n = found.value
	}
	return n
}

// path returns where the node is written. It fails for a key, and within a value that a repeated key overrides.
func (n *node) path() (Path, bool) {
	if n.parent == nil {
		return nil, true
	}
	above, ok := n.parent.path()
	i := slices.IndexFunc(n.parent.entries, func(e entry) bool { return e.value == n })
	if !ok || i < 0 {
		return nil, false
	}
	step := n.parent.entries[i].key
	if n.parent.kind == yaml.SequenceNode {
		step = stepTo(n.parent.meaning().([]any), i)
	}
	return above.To(step), n.parent.index(step) == i
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, e := range n.entries {
		e.value.walk(visit)
	}
}

// meaning returns the node as a value, with aliases and merge keys expanded. The caller must not change it.
func (n *node) meaning() any {
	n = n.resolved()
	if n.meant == nil {
		n.meant = n.decode()
	}
	return n.meant
}

func (n *node) decode() any {
	switch n.kind {
	case yaml.SequenceNode:
		items := make([]any, len(n.entries))
		for i, e := range n.entries {
			items[i] = e.value.meaning()
		}
		return items
	case yaml.MappingNode:
		return n.pairs()
	}
	switch {
	case n.source.Tag == "!!null":
		return nil
	case n.source.Tag != "!!str", n.source.Style == 0 && notTextInYAML11.MatchString(n.source.Value):
		return Plain(n.source.Value)
	}
	return n.source.Value
}

func (n *node) pairs() Map {
	pairs, places := Map{}, map[string]int{}
	set := func(pair Pair) {
		if i, repeated := places[pair.Key]; repeated {
			pairs[i] = pair
			return
		}
		places[pair.Key], pairs = len(pairs), append(pairs, pair)
	}
	for _, base := range slices.Backward(n.bases()) {
		for _, pair := range base.pairs() {
			set(pair)
		}
	}
	for _, e := range n.entries {
		if !e.merge {
			set(Pair{e.key, e.value.meaning()})
		}
	}
	return pairs
}

// notTextInYAML11 matches what Ray and kubectl may read as a flag or a number, though YAML 1.2 has it as text.
var notTextInYAML11 = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|[-+]?\d[\d_]*(:[0-5]?\d)+(\.\d*)?)$`)

// indexOf returns which item a step names, or -1.
func indexOf(items []any, step string) int {
	i, err := strconv.Atoi(step)
	if err != nil {
		return slices.IndexFunc(items, func(item any) bool { return nameOf(item) == step })
	}
	if i >= len(items) {
		return -1
	}
	return i
}

// stepTo names an item by its name where it has one of its own, as that still holds after others are added.
func stepTo(items []any, i int) string {
	if name := nameOf(items[i]); name != "" && indexOf(items, name) == i {
		return name
	}
	return strconv.Itoa(i)
}

func nameOf(item any) string {
	pairs, _ := item.(Map)
	if kind := Text(pairs.Get("kind")); kind != "" {
		metadata, _ := pairs.Get("metadata").(Map)
		return kind + ":" + Text(metadata.Get("name"))
	}
	return Text(pairs.Get("name")) + Text(pairs.Get("groupName"))
}
