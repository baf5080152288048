package yamledit

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const byteOrderMark = "\ufeff"

var (
	// lineBreak matches what the YAML library counts as one.
	lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	// surrogate matches the escapes of JSON that the YAML library refuses.
	surrogate   = regexp.MustCompile(`\\u[dD]([89a-fA-F][0-9a-fA-F]{2})`)
	joinedMarks = regexp.MustCompile("(^|\n)\ufeff+")
	property    = regexp.MustCompile(`^(&[\w-]+|![^\s]*)`)
	quoted      = regexp.MustCompile(`^(?s:'(?:[^']|'')*'|"(?:[^"\\]|\\.)*")`)
)

// parse returns a list of the text's documents, with the place of every value.
func parse(text string) (*node, error) {
	root := &node{kind: yaml.SequenceNode, end: len(text)}
	parts, isJSON := jsonValues(text)
	if !isJSON {
		parts = []splice{{0, len(text), joinedMarks.ReplaceAllString(text, "$1")}}
	}
	for _, part := range parts {
		locator := newLocator(text, part.from, part.to)
		decoder := yaml.NewDecoder(strings.NewReader(part.text))
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return nil, err
			}
			if document.Content[0].Tag != "!!null" {
				value := locator.locate(document.Content[0], root, 0)
				value.slot = value.start
				root.entries = append(root.entries, entry{start: value.start, value: value})
			}
		}
	}
	return root, nil
}

// jsonValues splits JSON objects and arrays that stand one after another, each in a form that YAML can read.
func jsonValues(text string) (values []splice, isJSON bool) {
	body := strings.TrimLeft(text, byteOrderMark)
	decoder := json.NewDecoder(strings.NewReader(body))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if err != nil || (value[0] != '{' && value[0] != '[') {
			return values, errors.Is(err, io.EOF) && len(values) > 0
		}
		end := len(text) - len(body) + int(decoder.InputOffset())
		values = append(values, splice{end - len(value), end, surrogate.ReplaceAllString(string(value), `\ue$1`)})
	}
}

// A locator finds where nodes end. The library tells only the line and column at which they begin.
type locator struct {
	text       string
	lineStarts []int
	anchored   map[*yaml.Node]*node
	// The last position that was looked up keeps a file of one long line from taking quadratic time.
	line, column, offset int
}

func newLocator(text string, from, to int) *locator {
	l := &locator{text: text, lineStarts: []int{from}, anchored: map[*yaml.Node]*node{}}
	for _, found := range lineBreak.FindAllStringIndex(text[from:to], -1) {
		l.lineStarts = append(l.lineStarts, from+found[1])
	}
	return l
}

func (l *locator) startOf(source *yaml.Node) int {
	if source.Line != l.line || source.Column < l.column {
		rest := strings.TrimLeft(l.text[l.lineStarts[source.Line-1]:], byteOrderMark)
		l.line, l.column, l.offset = source.Line, 1, len(l.text)-len(rest)
	}
	for ; l.column < source.Column; l.column++ {
		_, size := utf8.DecodeRuneInString(l.text[l.offset:])
		l.offset += size
	}
	return l.offset
}

// locate builds a node. The slot is the offset after the colon or dash that introduces it.
func (l *locator) locate(source *yaml.Node, parent *node, slot int) *node {
	n := &node{kind: source.Kind, source: source, parent: parent, start: slot, slot: slot, end: slot}
	isEmpty := source.Kind == yaml.ScalarNode && source.Value == "" && source.Style&^yaml.TaggedStyle == 0
	if isEmpty && source.Anchor == "" && source.Style == 0 {
		return n
	}
	n.start = l.startOf(source)
	n.body = n.start
	for _, has := range []bool{source.Anchor != "", source.Style&yaml.TaggedStyle != 0} {
		if has {
			n.end = n.body + len(property.FindString(l.text[n.body:]))
			n.body = skipBlanks(l.text, n.end)
		}
	}
	if source.Anchor != "" {
		l.anchored[source] = n
	}
	switch {
	case isEmpty:
	case source.Kind == yaml.AliasNode:
		n.target, n.end = l.anchored[source.Alias], n.start+len("*")+len(source.Value)
		n.target.aliases = append(n.target.aliases, n)
	case source.Kind == yaml.ScalarNode:
		n.end = l.endOfScalar(n)
	default:
		l.locateEntries(n)
	}
	return n
}

func (l *locator) endOfScalar(n *node) int {
	if n.source.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return n.body + len(quoted.FindString(l.text[n.body:]))
	}
	end := n.body
	if n.source.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		end = lineEnd(l.text, end)
	}
	// Only white space differs between such a value and its text.
	for word := range strings.FieldsSeq(n.source.Value) {
		end += max(0, strings.Index(l.text[end:], word)) + len(word)
	}
	return min(end, len(l.text))
}

func (l *locator) locateEntries(n *node) {
	n.flow = n.source.Style&yaml.FlowStyle != 0
	n.end = n.body
	// A pair in a flow list, as in [a: b], has no brackets of its own.
	bracketed := n.flow && strings.ContainsRune("[{", rune(l.text[n.body]))
	if bracketed {
		n.end++
	}
	for children := n.source.Content; len(children) > 0; children = children[1:] {
		var e entry
		switch {
		case n.kind == yaml.MappingNode:
			key := l.locate(children[0], n, n.end)
			children = children[1:]
			e = entry{key: key.resolved().source.Value, start: key.start, merge: key.source.Tag == "!!merge"}
			e.value = l.locate(children[0], n, skipPast(l.text, key.end, ':'))
		case n.flow:
			e.value = l.locate(children[0], n, n.end)
			e.start, e.value.slot = e.value.start, e.value.start
		default:
			e.start = skipBlanks(l.text, n.end)
			e.value = l.locate(children[0], n, e.start+len("-"))
		}
		n.entries, n.end = append(n.entries, e), e.value.end
	}
	if bracketed {
		n.end = skipBlanks(l.text, skipPast(l.text, n.end, ',')) + 1
	}
}

// skipBlanks passes over white space and comments.
func skipBlanks(text string, at int) int {
	for at < len(text) {
		switch text[at] {
		case ' ', '\t', '\r', '\n':
			at++
		case '#':
			at = lineEnd(text, at)
		default:
			return at
		}
	}
	return at
}

// skipPast returns the offset after a mark if that comes next, and else the offset that it was given.
func skipPast(text string, at int, mark byte) int {
	next := skipBlanks(text, at)
	if next < len(text) && text[next] == mark {
		return next + 1
	}
	return at
}

// lineEnd returns the offset of the next line break, or the end of the text.
func lineEnd(text string, at int) int {
	if length := strings.IndexAny(text[at:], "\r\n"); length >= 0 {
		return at + length
	}
	return len(text)
}

// leadOf returns what stands before an offset on its line.
func leadOf(text string, at int) string {
	return strings.TrimLeft(text[strings.LastIndexAny(text[:at], "\r\n")+1:at], byteOrderMark)
}

// endOfLineAbove returns the offset of the line break before an offset, if only indentation lies between.
func endOfLineAbove(text string, at int) (int, bool) {
	before := strings.TrimRight(text[:at], " \t")
	above := strings.TrimSuffix(strings.TrimSuffix(before, "\n"), "\r")
	return len(above), len(above) < len(before)
}
