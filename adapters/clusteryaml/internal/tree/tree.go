// Package tree reads YAML and JSON into values that know their line. Scalars follow YAML 1.1, as Ray's
// parser does, and every input is bounded before it can cost much time or memory.
package tree

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// The limits on one file. A file that lists 10,000 hosts stays near a tenth of each.
const (
	MaxBytes = 4 << 20
	maxDepth = 100
	// MaxValues and maxExpandedBytes count an alias as a copy of what it names.
	MaxValues        = 100_000
	maxExpandedBytes = 16 << 20
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Int
	Float
	String
	List
	Map
)

// String names the kind as an error message would.
func (k Kind) String() string {
	return [...]string{"empty", "true or false", "a number", "a number", "text", "a list", "a mapping"}[k]
}

// Node is a value. Aliases share nodes, so a node is never changed. A nil node stands for a missing key.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar as it was written, without its quotes.
	Text string
	// Literal is a scalar other than a string, as Python's JSON encoder writes it.
	Literal string
	Items   []*Node
	// Fields are in the order of the file, and no key occurs twice.
	Fields []Field
}

// Field is one entry of a mapping.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Document is one document of a file.
type Document struct {
	Root *Node
	// Overridden are the fields that a later one with the same key replaced.
	Overridden []Field
}

// Error is a fault in a file. Line is 0 when it belongs to no one line.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Text returns a string node.
func Text(text string) *Node { return &Node{Kind: String, Text: text} }

// Texts returns a list of strings.
func Texts(texts []string) *Node {
	list := ListOf()
	for _, text := range texts {
		list.Items = append(list.Items, Text(text))
	}
	return list
}

// ListOf returns a list node.
func ListOf(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// Field returns the entry with that key. Its Value is nil if there is none.
func (n *Node) Field(key string) Field {
	for _, field := range n.Entries() {
		if field.Key == key {
			return field
		}
	}
	return Field{Key: key}
}

// Get follows a path of keys, and returns nil if it leads nowhere.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		n = n.Field(key).Value
	}
	return n
}

// Entries returns the fields of a mapping, and none for any other node.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// IsScalar reports whether the node is a string, number or boolean.
func (n *Node) IsScalar() bool { return n != nil && n.Kind > Null && n.Kind < List }

// Scalar returns the text of a scalar, and "" for any other node.
func (n *Node) Scalar() string {
	if !n.IsScalar() {
		return ""
	}
	return n.Text
}

// Overlay returns a mapping with the fields of both nodes. Those of top win.
func Overlay(base, top *Node) *Node {
	fields, _ := lastOfEach(append(append([]Field(nil), base.Entries()...), top.Entries()...))
	return &Node{Kind: Map, Fields: fields}
}

// Without returns a mapping that lacks one key.
func (n *Node) Without(key string) *Node {
	result := &Node{Kind: Map}
	for _, field := range n.Entries() {
		if field.Key != key {
			result.Fields = append(result.Fields, field)
		}
	}
	return result
}

// lastOfEach keeps the last field of each key, in the place of the first. It reuses the slice.
func lastOfEach(fields []Field) (kept, overridden []Field) {
	places := make(map[string]int, len(fields))
	kept = fields[:0]
	for _, field := range fields {
		if place, repeated := places[field.Key]; repeated {
			overridden = append(overridden, kept[place])
			kept[place] = field
			continue
		}
		places[field.Key] = len(kept)
		kept = append(kept, field)
	}
	return kept, overridden
}

// QuoteKey quotes a key for a message. A typing slip can join a key to its value, as in "token:abc",
// so only the first word is shown.
func QuoteKey(key string) string {
	const longest = 48
	runes := []rune(key)
	for i, c := range runes {
		if i == longest || i > 0 && (unicode.IsSpace(c) || strings.ContainsRune(":=", c)) {
			return strconv.Quote(string(runes[:i+1]) + "...")
		}
	}
	return strconv.Quote(key)
}
