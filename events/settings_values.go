package events

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// longestValue bounds the text of a list or a mapping.
const longestValue = 64 << 10

// SettingError is a fault, or a likely mistake, at one place in the settings.
type SettingError struct {
	// Path has the keys and list indexes that lead there: from the value for [Policy.Set], and from the top of
	// the settings for [Policy.Review].
	Path []string
	Err  error
}

func (e *SettingError) Error() string { return e.Err.Error() }
func (e *SettingError) Unwrap() error { return e.Err }

// A value is a part of a structured setting. It has no node if it is left out.
type value struct {
	node *yaml.Node
	path []string
	// place comes before a message, as in "entry 2: days: ".
	place string
}

// A field is one entry of a mapping.
type field struct {
	key string
	value
}

// structured makes a setter of YAML or JSON. For "none" it passes on a value that is left out.
func structured(read func(value) error) setter {
	return func(text string) error {
		if IsUnset(text) {
			return read(value{})
		}
		if len(text) > longestValue {
			return fmt.Errorf("it is longer than the limit of %d KiB", longestValue>>10)
		}
		var document yaml.Node
		err := yaml.Unmarshal([]byte(text), &document)
		switch {
		case err != nil:
			return fmt.Errorf("it cannot be read (%w): check its brackets, and put a space after each colon", err)
		case len(document.Content) == 0:
			return errors.New("it has no value: give it one, or write none")
		case hasAlias(&document):
			return errors.New("it holds an alias: write the value out")
		}
		return read(value{node: document.Content[0]})
	}
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

func (v value) errorf(format string, args ...any) error {
	return &SettingError{Path: v.path, Err: fmt.Errorf("%s%w", v.place, fmt.Errorf(format, args...))}
}

func (v value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

// text is a scalar as it was written, and "" for anything else.
func (v value) text() string {
	if !v.is(yaml.ScalarNode) {
		return ""
	}
	return strings.TrimSpace(v.node.Value)
}

// entries returns the items of a list. Any other value counts as a list of one.
func (v value) entries(most int) ([]value, error) {
	switch {
	case v.node == nil:
		return nil, nil
	case !v.is(yaml.SequenceNode):
		return []value{v}, nil
	case len(v.node.Content) > most:
		return nil, v.errorf("it has %d entries: keep at most %d", len(v.node.Content), most)
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{node, append(slices.Clip(v.path), strconv.Itoa(i)), fmt.Sprintf("%sentry %d: ", v.place, i+1)}
	}
	return items, nil
}

// fields returns the entries of a mapping, in the order in which they are written.
func (v value) fields(example string) ([]field, error) {
	const mostFields = 100
	switch {
	case !v.is(yaml.MappingNode):
		return nil, v.errorf("write a mapping such as %s", example)
	case len(v.node.Content) > 2*mostFields:
		return nil, v.errorf("it has %d keys: keep at most %d", len(v.node.Content)/2, mostFields)
	}
	var fields []field
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := pair[0].Value
		inner := value{pair[1], append(slices.Clip(v.path), key), v.place}
		empty := inner.is(yaml.ScalarNode) && (inner.text() == "" || inner.text() == "null")
		switch {
		case empty && strings.Contains(key, ":"):
			return nil, inner.errorf("%.40q has no value: put a space after the colon", key)
		case slices.ContainsFunc(fields, func(earlier field) bool { return earlier.key == key }):
			return nil, inner.errorf("%.40q is there twice: remove one", key)
		}
		fields = append(fields, field{key, inner})
	}
	return fields, nil
}

// record reads a mapping that may have only the given keys.
func (v value) record(example string, keys ...string) (map[string]value, error) {
	fields, err := v.fields(example)
	record := map[string]value{}
	for _, each := range fields {
		if !slices.Contains(keys, each.key) {
			return nil, each.errorf("unknown key %.40q: use %s, as in %s", each.key, strings.Join(keys, ", "), example)
		}
		each.place += each.key + ": "
		record[each.key] = each.value
	}
	return record, err
}

// flow gives the value as [Policy.Set] takes it, on one line.
func (v value) flow() string {
	if v.is(yaml.ScalarNode) {
		return v.text()
	}
	text, _ := yaml.Marshal(plain(v.node)) // what has been parsed can be written
	return strings.TrimSpace(string(text))
}

// plain copies a node without its comments, quotes and line breaks.
func plain(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Value: node.Value, Style: yaml.FlowStyle}
	for _, inner := range node.Content {
		copied.Content = append(copied.Content, plain(inner))
	}
	return copied
}
