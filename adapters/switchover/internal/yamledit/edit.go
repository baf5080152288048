package yamledit

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Insert makes a value the ith item of a list. The journal does not note it.
func (f *File) Insert(list Path, i int, item any) {
	n := f.own(list)
	if n == nil {
		return
	}
	if n.kind != yaml.SequenceNode {
		f.Refuse(list, "%s must be a list", list.describe())
		return
	}
	before := f.root.meaning()
	f.commitIf(list, func(root *node) bool {
		hasItemAt := func(i int) bool {
			insert := func(items any) any { return slices.Insert(slices.Clone(items.([]any)), i, item) }
			return Equal(root.meaning(), updated(before, list, insert))
		}
		// A block scalar at the very end of a file may allow no document after it.
		return hasItemAt(i) || n == f.root && hasItemAt(i-1)
	}, f.additions(n, i, item)...)
}

// Append adds an item at the end of a list. The journal does not note it.
func (f *File) Append(list Path, item any) { f.Insert(list, len(f.Children(list)), item) }

// Set gives a key a value, in a mapping that exists. The journal does not note it.
func (f *File) Set(path Path, value any) {
	parent := f.own(path.Parent())
	if parent == nil {
		return
	}
	exists := parent.index(path.Last()) >= 0
	if !exists && parent.kind != yaml.MappingNode {
		f.Refuse(path, "%s must be a mapping", path.Parent().describe())
		return
	}
	wanted := updated(f.root.meaning(), path, func(any) any { return value })
	if !exists {
		f.commit(path, wanted, f.additions(parent, len(parent.entries), Pair{path.Last(), value})...)
		return
	}
	f.release(path)
	f.commit(path, wanted, f.replacements(f.root.at(path), value)...)
}

// replacements returns the ways to write a value in place of a node. A collection takes one line.
func (f *File) replacements(n *node, value any) (attempts []attempt) {
	gap := " "
	if n.inFlow() && n.slot == n.start && n.end > n.start {
		gap = ""
	}
	if _, isText := value.(string); isText && !n.inFlow() {
		indent := indentAt(f.text, n.parent.entries[0].start)
		attempts = append(attempts, attempt{{n.slot, n.end, f.style.blockValue(value, indent)}})
	}
	return append(attempts, attempt{{n.slot, n.end, gap + f.style.inline(value, n.inFlow())}})
}

// Remove takes a key or an item out, if it is there. The journal does not note it.
func (f *File) Remove(path Path) {
	if !f.Has(path) {
		return
	}
	f.own(path.Parent())
	f.release(path)
	f.remove(path, false)
}

// remove takes out an entry of a collection that is not shared. With inherit, a merged value may take its place.
func (f *File) remove(path Path, inherit bool) {
	if f.err != nil {
		return
	}
	parent, step := f.root.at(path.Parent()), path.Last()
	i := parent.index(step)
	if i < 0 {
		f.Refuse(path, "%s comes from a merge key (<<): remove it where it is written", path.describe())
		return
	}
	before := f.root.meaning()
	f.commitIf(path, func(root *node) bool {
		after := root.at(path.Parent())
		return after != nil && Equal(root.meaning(), updated(before, path.Parent(), func(collection any) any {
			if items, isList := collection.([]any); isList {
				return slices.Delete(slices.Clone(items), i, i+1)
			}
			pairs := slices.DeleteFunc(slices.Clone(collection.(Map)), func(p Pair) bool { return p.Key == step })
			if inherited := after.find(step); inherited != nil && inherit {
				pairs = append(pairs, Pair{step, inherited.value.meaning()})
			}
			return pairs
		}))
	}, f.removal(parent, i))
}

// Substitute replaces a part of a text value, given by offsets into that value, and keeps how the rest is written.
// The part must not be empty. The journal does not note it.
func (f *File) Substitute(path Path, from, to int, replacement string) {
	n := f.own(path)
	if n == nil {
		return
	}
	old := n.source.Value
	value := old[:from] + replacement + old[to:]
	words := strings.Fields(old[from:to])
	for i, word := range words {
		words[i] = regexp.QuoteMeta(escapedFor(n, word))
	}
	var attempts []attempt
	for _, found := range regexp.MustCompile(strings.Join(words, `\s+`)).FindAllStringIndex(f.text[n.body:n.end], -1) {
		attempts = append(attempts, attempt{{n.body + found[0], n.body + found[1], escapedFor(n, replacement)}})
	}
	// Some readers end a plain scalar within brackets at these characters, so the value is written anew, in quotes.
	if n.inFlow() && n.source.Style == 0 && strings.ContainsAny(replacement, ":?") {
		attempts = nil
	}
	wanted := updated(f.root.meaning(), path, func(any) any { return value })
	f.commit(path, wanted, append(attempts, f.replacements(n, value)...)...)
}

// escapedFor returns text as it is written within a scalar.
func escapedFor(n *node, text string) string {
	switch {
	case n.source.Style&yaml.SingleQuotedStyle != 0:
		return strings.ReplaceAll(text, "'", "''")
	case n.source.Style&yaml.DoubleQuotedStyle != 0:
		escaped := doubleQuoted(text)
		return escaped[1 : len(escaped)-1]
	}
	return text
}

// SetSource puts back a text that [File.Source] gave.
func (f *File) SetSource(path Path, source string) {
	if f.err != nil {
		return
	}
	n, before := f.root.at(path), f.root.meaning()
	f.commitIf(path, func(root *node) bool {
		after := root.at(path)
		switch {
		case after == nil:
			return false
		case slices.Contains(path, mergeKey):
			return Equal(after.meaning(), n.meaning()) && Equal(root.meaning(), before)
		}
		return Equal(root.meaning(), updated(before, path, func(any) any { return after.meaning() }))
	}, attempt{{n.slot, n.end, source}})
}
