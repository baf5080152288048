package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Path leads to a value. Its first step names a document. A step into a list is an index, or the item's name.
type Path []string

// To returns a longer path.
func (p Path) To(steps ...string) Path { return slices.Concat(p, steps) }

// Parent returns the path without its last step.
func (p Path) Parent() Path { return slices.Clip(p[:len(p)-1]) }

// Last returns the last step.
func (p Path) Last() string { return p[len(p)-1] }

func (p Path) describe() string {
	if len(p) < 2 {
		return "the file"
	}
	return strings.Join(p[1:], ".")
}

// Has reports whether there is a value at a path, if only null.
func (f *File) Has(path Path) bool { return f.root.at(path) != nil }

// Get returns the value at a path, or nil.
func (f *File) Get(path Path) any {
	if n := f.root.at(path); n != nil {
		return n.meaning()
	}
	return nil
}

// Text returns the scalar at a path, or "".
func (f *File) Text(path Path) string { return Text(f.Get(path)) }

// Children returns the paths of a list's items or a mapping's keys. Those of the empty path are the documents.
func (f *File) Children(path Path) (children []Path) {
	switch value := f.Get(path).(type) {
	case []any:
		for i := range value {
			children = append(children, path.To(stepTo(value, i)))
		}
	case Map:
		for _, pair := range value {
			children = append(children, path.To(pair.Key))
		}
	}
	return children
}

// IsList reports whether the value at a path is a list.
func (f *File) IsList(path Path) bool {
	n := f.root.at(path)
	return n != nil && n.resolved().kind == yaml.SequenceNode
}

// Source returns the text of the value at a path, as [File.SetSource] takes it.
func (f *File) Source(path Path) string {
	n := f.root.at(path)
	return f.text[n.slot:n.end]
}
