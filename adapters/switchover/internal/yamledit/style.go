package yamledit

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A style is how a file is written, so that what is added looks the same.
type style struct {
	json    bool
	newline string
	// keyIndent and dashIndent are how much further in than its key a mapping and a list stand.
	keyIndent, dashIndent string
	// quoteLines writes text of several lines in quotes, where a literal block would swallow what follows it.
	quoteLines bool
}

func styleOf(text string, root *node) style {
	indents := map[yaml.Kind]string{}
	root.walk(func(n *node) {
		_, known := indents[n.kind]
		if known || n.flow || len(n.entries) == 0 || n.parent == nil || n.parent.kind != yaml.MappingNode {
			return
		}
		indents[n.kind] = strings.TrimPrefix(indentAt(text, n.entries[0].start), indentAt(text, n.parent.body))
	})
	s := style{newline: cmp.Or(regexp.MustCompile("\r\n?|\n").FindString(text), "\n")}
	_, s.json = jsonValues(text)
	s.keyIndent = cmp.Or(indents[yaml.MappingNode], "  ")
	s.dashIndent = s.keyIndent
	if indent, known := indents[yaml.SequenceNode]; known {
		s.dashIndent = indent
	}
	return s
}

// indentAt returns the white space that reaches the column of an offset.
func indentAt(text string, at int) string {
	return strings.Map(func(c rune) rune {
		if c == '\t' {
			return c
		}
		return ' '
	}, leadOf(text, at))
}

// blockEntry writes a Pair, or else a list's item, without the indentation of its first line.
func (s style) blockEntry(entry any, indent string) string {
	if pair, isPair := entry.(Pair); isPair {
		return s.key(pair.Key, false) + ":" + s.blockValue(pair.Value, indent)
	}
	if pairs, isMap := entry.(Map); isMap && len(pairs) > 0 {
		return "- " + s.blockEntries(pairs, indent+"  ")
	}
	return "- " + s.inline(entry, false)
}

func (s style) blockEntries(collection any, indent string) string {
	var lines []string
	for _, entry := range entriesOf(collection) {
		lines = append(lines, s.blockEntry(entry, indent))
	}
	return strings.Join(lines, s.newline+indent)
}

// blockValue writes what follows the colon of a key that has the given indentation.
func (s style) blockValue(value any, indent string) string {
	if text, isText := value.(string); isText && strings.HasSuffix(text, "\n") && !s.quoteLines {
		lines := "\n" + strings.TrimSuffix(text, "\n")
		return " |" + strings.ReplaceAll(lines, "\n", s.newline+indent+s.keyIndent)
	}
	if len(entriesOf(value)) == 0 {
		return " " + s.inline(value, false)
	}
	_, isList := value.([]any)
	indent += s.step(isList)
	return s.newline + indent + s.blockEntries(value, indent)
}

func (s style) step(ofList bool) string {
	if ofList {
		return s.dashIndent
	}
	return s.keyIndent
}

// entriesOf returns a list's items, or a mapping's Pairs.
func entriesOf(value any) []any {
	entries, _ := value.([]any)
	pairs, _ := value.(Map)
	for _, pair := range pairs {
		entries = append(entries, pair)
	}
	return entries
}

// inline writes a value or a Pair on one line.
func (s style) inline(value any, inFlow bool) string {
	var parts []string
	for _, entry := range entriesOf(value) {
		parts = append(parts, s.inline(entry, true))
	}
	switch value := value.(type) {
	case Pair:
		return s.key(value.Key, true) + ": " + s.inline(value.Value, true)
	case Map:
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		return "[" + strings.Join(parts, ", ") + "]"
	case string:
		return s.text(value, inFlow)
	case Plain:
		return string(value)
	}
	return "null"
}

const mergeKey = "<<"

func (s style) key(key string, inFlow bool) string {
	if key == mergeKey {
		return key
	}
	return s.text(key, inFlow)
}

var (
	printable  = regexp.MustCompile(`^[ -~]*$`)
	plainStart = regexp.MustCompile(`^([A-Za-z/(]|~/|--[a-z]|\d+[A-Z]?[im]$)`)
	notPlain   = regexp.MustCompile(`: | #|[: ]$|^(?i:true|false|null)$`)
)

func (s style) text(text string, inFlow bool) string {
	plain := plainStart.MatchString(text) && !notPlain.MatchString(text) && !notTextInYAML11.MatchString(text) &&
		(!inFlow || !strings.ContainsAny(text, ",[]{}:?"))
	switch {
	case s.json || !printable.MatchString(text):
		return doubleQuoted(text)
	case plain:
		return text
	case strings.Contains(text, "'"):
		return doubleQuoted(text)
	}
	return "'" + text + "'"
}

func doubleQuoted(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // text always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// variants returns the ways to write a value, the most readable first.
func (s style) variants() []style {
	cautious := s
	cautious.quoteLines = true
	return []style{s, cautious}
}

// Block returns a mapping as a YAML document.
func Block(pairs Map) string {
	return style{newline: "\n", keyIndent: "  ", dashIndent: "  "}.blockEntries(pairs, "") + "\n"
}

// JSON returns a mapping on one line.
func JSON(pairs Map) string { return style{json: true}.inline(pairs, true) }
