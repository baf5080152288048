package yamledit

import "go.yaml.in/yaml/v3"

// Unshare makes the value at a path one that is written there and used nowhere else, so that an edit to it changes
// nothing else. The file means the same afterwards. Every edit does this by itself.
func (f *File) Unshare(path Path) { f.own(path) }

// own is [File.Unshare]. It returns the value's node, or nil after an error.
func (f *File) own(path Path) *node {
	if !f.Has(path) {
		f.Refuse(path, "%s is missing", path.describe())
	}
	for depth := 1; depth <= len(path) && f.err == nil; depth++ {
		here := path[:depth]
		parent, n := f.root.at(here.Parent()), f.root.at(here)
		switch {
		case parent.index(here.Last()) < 0:
			inherited := Pair{here.Last(), n.meaning()}
			f.note(here, nil, inherited.Value)
			f.commit(here, f.root.meaning(), f.additions(parent, len(parent.entries), inherited)...)
		case n.kind == yaml.AliasNode:
			f.expand(here)
		default:
			f.copyToAliases([]*node{n})
		}
	}
	if f.err != nil {
		return nil
	}
	return f.root.at(path)
}

// expand writes out the alias at a path. A mapping goes on following its anchor, through a merge key.
func (f *File) expand(path Path) {
	n := f.root.at(path)
	value := n.meaning()
	f.note(path, new(f.Source(path)), value)
	if n.target.kind == yaml.MappingNode {
		value = Map{{mergeKey, Plain("*" + n.source.Value)}}
	}
	attempts := f.replacements(n, value)
	if len(entriesOf(value)) > 0 && !n.inFlow() && n.parent.kind == yaml.MappingNode {
		end := lineEnd(f.text, n.end)
		lines := f.style.blockValue(value, indentAt(f.text, n.parent.entries[0].start))
		attempts = []attempt{{{n.slot, n.end, ""}, {end, end, lines}}, attempts[0]}
	}
	f.commit(path, f.root.meaning(), attempts...)
}

// release frees the anchors within a value that is about to go.
func (f *File) release(path Path) {
	if f.err != nil || f.root.at(path.Parent()).index(path.Last()) < 0 {
		return
	}
	var within []*node
	f.root.at(path).walk(func(n *node) { within = append(within, n) })
	f.copyToAliases(within)
}

// copyToAliases puts a copy in place of each alias that names one of the nodes.
func (f *File) copyToAliases(anchored []*node) {
	var paths []Path
	for _, n := range anchored {
		for _, alias := range n.aliases {
			if path, counts := alias.path(); counts {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		alias := f.root.at(path)
		f.note(path, new(f.Source(path)), alias.meaning())
		f.commit(path, f.root.meaning(), f.replacements(alias, alias.meaning())...)
	}
}
