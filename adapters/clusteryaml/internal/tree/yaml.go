package tree

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Read returns the documents of a file, without the empty ones. Its errors are of type *Error.
func Read(data []byte) ([]Document, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	if separators(text) > MaxValues {
		return nil, errTooManyValues(0)
	}
	// The YAML library refuses the surrogate pairs that `ray up` writes into its JSON.
	if isJSON(text) {
		return readJSON(text)
	}
	roots, err := parse(text)
	if err != nil {
		return nil, explain(text, err)
	}
	var documents []Document
	builder := builder{anchored: map[*yaml.Node]*anchored{}}
	for _, root := range roots {
		builder.overridden = nil
		node, err := builder.build(root, 1)
		if err != nil {
			return nil, err
		}
		if node.Kind != Null {
			documents = append(documents, Document{Root: node, Overridden: builder.overridden})
		}
	}
	return documents, nil
}

// separators counts the marks that can begin a value. The parser allocates for every value before any
// limit of ours can act, so this count stands in for theirs.
func separators(text []byte) (count int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}

func errTooManyValues(line int) error {
	return errorAt(line, "the file holds more than the limit of %d values, "+
		"counting what its aliases stand for", MaxValues)
}

func errTooDeep(line int) error {
	return errorAt(line, "values are nested deeper than the limit of %d levels", maxDepth)
}

func parse(text []byte) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// A builder converts the library's nodes, and counts what they would come to with aliases expanded.
type builder struct {
	anchored               map[*yaml.Node]*anchored
	overridden             []Field
	values, bytes, deepest int
}

// anchored is a value that aliases may name, with its expanded size. Its node is nil while it is being built.
type anchored struct {
	node                  *Node
	values, bytes, height int
}

func (b *builder) build(source *yaml.Node, depth int) (*Node, error) {
	if source.Kind == yaml.AliasNode {
		target := b.anchored[source.Alias]
		if target == nil || target.node == nil {
			return nil, errorAt(source.Line, "this alias names a value that contains it")
		}
		return target.node, b.count(source.Line, target.values, target.bytes, depth+target.height)
	}
	if source.Anchor == "" {
		return b.convert(source, depth)
	}
	target, before := new(anchored), *b
	b.anchored[source], b.deepest = target, depth
	node, err := b.convert(source, depth)
	*target = anchored{node, b.values - before.values, b.bytes - before.bytes, b.deepest - depth}
	b.deepest = max(b.deepest, before.deepest)
	return node, err
}

func (b *builder) count(line, values, bytes, depth int) error {
	b.values, b.bytes, b.deepest = b.values+values, b.bytes+bytes, max(b.deepest, depth)
	switch {
	case depth > maxDepth:
		return errTooDeep(line)
	case b.values > MaxValues:
		return errTooManyValues(line)
	case b.bytes > maxExpandedBytes:
		return errorAt(line, "aliases expand the file beyond the limit of %s", humanize.IBytes(maxExpandedBytes))
	}
	return nil
}

func (b *builder) convert(source *yaml.Node, depth int) (*Node, error) {
	if err := b.count(source.Line, 1, len(source.Value), depth); err != nil {
		return nil, err
	}
	if source.Kind == yaml.ScalarNode {
		return scalar(source)
	}
	if source.Tag != "!!map" && source.Tag != "!!seq" {
		return nil, errTag(source.Line)
	}
	children := make([]*Node, len(source.Content))
	for i, child := range source.Content {
		var err error
		children[i], err = b.build(child, depth+1)
		if err != nil {
			return nil, err
		}
	}
	if source.Kind == yaml.SequenceNode {
		return &Node{Kind: List, Line: source.Line, Items: children}, nil
	}
	return b.mapping(source, children)
}

// mapping pairs keys with values. Its own keys beat merged ones, and an earlier merge a later one of the same list.
func (b *builder) mapping(source *yaml.Node, children []*Node) (*Node, error) {
	var own, merged []Field
	for i := 0; i+1 < len(children); i += 2 {
		key, value, line := children[i], children[i+1], source.Content[i].Line
		if key.Kind >= List {
			return nil, errorAt(line, "a key must be text: fill in any {{template}}, "+
				"and quote a value that begins with { or [")
		}
		if source.Content[i].Tag != "!!merge" {
			own = append(own, Field{Key: key.Text, Line: line, Value: value})
			continue
		}
		bases := []*Node{value}
		if value.Kind == List {
			bases = value.Items
		}
		for _, base := range slices.Backward(bases) {
			if base.Kind != Map {
				return nil, errorAt(line, "<< merges a mapping or a list of mappings, and this is %s", base.Kind)
			}
			merged = append(merged, base.Fields...)
		}
	}
	own, overridden := lastOfEach(own)
	b.overridden = append(b.overridden, overridden...)
	if merged != nil {
		own, _ = lastOfEach(append(merged, own...))
	}
	return &Node{Kind: Map, Line: source.Line, Fields: own}, nil
}

func scalar(source *yaml.Node) (*Node, error) {
	text := &Node{Kind: String, Line: source.Line, Text: source.Value}
	switch {
	case source.Style == 0:
		return resolve(source.Value, source.Line), nil
	case source.Style&yaml.TaggedStyle == 0, source.Tag == "!!str", source.Tag == "!!timestamp":
		return text, nil
	}
	node := resolve(source.Value, source.Line)
	if value, err := strconv.ParseFloat(source.Value, 64); err == nil && source.Tag == "!!float" {
		node.Kind, node.Literal = Float, pythonFloat(value)
	}
	kindOfTag := map[string]Kind{"!!null": Null, "!!bool": Bool, "!!int": Int, "!!float": Float}
	if kind, known := kindOfTag[source.Tag]; !known || kind != node.Kind {
		return nil, errTag(source.Line)
	}
	return node, nil
}

func errTag(line int) error {
	return errorAt(line, "this value has a tag (!) that is unknown or does not fit it: "+
		"quote the value if the ! is part of it")
}
