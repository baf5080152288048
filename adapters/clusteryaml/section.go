package clusteryaml

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/events"
)

// mostListed is how many names a message may list.
const mostListed = 12

// A section is a mapping of the file, read with the type that each key should have. It may be absent.
type section struct {
	*loader
	node *tree.Node
	// prefix comes before a key in a message, as in "provider." or `node type "gpu": `.
	prefix string
	// start is the line of the section's own key.
	start int
}

func (s section) has(key string) bool { return s.node.Get(key) != nil }

// line is the line of a key, or that of the section if the key is missing.
func (s section) line(key string) int {
	if field := s.node.Field(key); field.Line > 0 {
		return field.Line
	}
	return s.start
}

// refuse and warn write the key, and then the rest of the sentence.
func (s section) refuse(key, format string, args ...any) {
	s.failAt(s.line(key), "%s%s %s", s.prefix, keyText(key), fmt.Sprintf(format, args...))
}

func (s section) warn(key, format string, args ...any) {
	s.warnAt(s.line(key), "%s%s %s", s.prefix, keyText(key), fmt.Sprintf(format, args...))
}

// keyText quotes only the keys that need it.
func keyText(key string) string {
	if quoted := tree.QuoteKey(key); key == "" || quoted != `"`+key+`"` {
		return quoted
	}
	return key
}

// value returns nil for a key that is missing or has no value.
func (s section) value(key string) *tree.Node {
	if value := s.node.Get(key); value != nil && value.Kind != tree.Null {
		return value
	}
	return nil
}

func (s section) section(key string) section {
	inner := section{loader: s.loader, node: s.value(key), prefix: s.prefix + keyText(key) + ".", start: s.line(key)}
	if inner.node != nil && inner.node.Kind != tree.Map {
		s.refuse(key, "must be a mapping of `key: value`, and is %s", inner.node.Kind)
	}
	return inner
}

// each calls visit with a section of one key for every key. That keeps the reading of a long mapping linear.
func (s section) each(visit func(entry section, key string)) {
	for _, field := range s.node.Entries() {
		if s.err != nil {
			return
		}
		entry := s
		entry.node = &tree.Node{Kind: tree.Map, Fields: []tree.Field{field}}
		visit(entry, field.Key)
	}
}

// text takes any scalar as it was written, so that a name such as 1.10 or no survives.
func (s section) text(key string) string {
	value := s.value(key)
	if value != nil && !value.IsScalar() {
		s.refuse(key, "must be text, and is %s", value.Kind)
	}
	return value.Scalar()
}

func (s section) texts(key string) []string {
	value := s.value(key)
	if value == nil {
		return nil
	}
	if value.Kind != tree.List {
		s.refuse(key, "must be a list, and is %s: begin each entry with `- ` on a line of its own", value.Kind)
	}
	var texts []string
	for i, item := range value.Items {
		switch {
		case item.Kind == tree.Map:
			s.failAt(item.Line, "%s%s: entry %d is a mapping: quote an entry that holds \": \"", s.prefix, key, i+1)
		case !item.IsScalar():
			s.failAt(item.Line, "%s%s: entry %d must be text, and is %s", s.prefix, key, i+1, item.Kind)
		case strings.ContainsRune(item.Text, 0):
			s.failAt(item.Line, "%s%s: entry %d holds a NUL character", s.prefix, key, i+1)
		}
		texts = append(texts, item.Text)
	}
	return texts
}

func (s section) flag(key string, otherwise bool) bool {
	value := s.value(key)
	if value == nil {
		return otherwise
	}
	flag, err := parseFlag(value.Scalar())
	if err != nil {
		s.refuse(key, "%v", err)
		return otherwise
	}
	return flag
}

func parseFlag(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// The forms of number that a message can ask for.
const (
	anyNumber   = "a number such as 4 or 0.5"
	wholeNumber = "a whole number such as 4"
)

// numberForm says which numbers a setting takes.
func numberForm(scratch events.Policy, setting string) string {
	if scratch.Set(setting, "1.5") != nil {
		return wholeNumber
	}
	return anyNumber
}

// number takes quoted numbers too. A key without a value is refused, as that is how a cut-off file ends.
func (s section) number(key, form string) (value float64, found bool) {
	node := s.node.Get(key)
	if node == nil {
		return 0, false
	}
	text := strings.TrimSpace(node.Scalar())
	if node.Kind == tree.Int || node.Kind == tree.Float {
		digits := strings.TrimLeft(text, "+-")
		text = node.Literal
		if strings.Contains(digits, ":") || node.Kind == tree.Int && isOctal(digits, text) {
			s.warn(key, "is %s, which YAML reads as %s: write it in plain decimals", node.Text, text)
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case node.Kind == tree.Null:
		s.refuse(key, "has no value: give it a number or remove it")
	case !node.IsScalar():
		s.refuse(key, "must be a number, and is %s", node.Kind)
	case err != nil || math.IsNaN(value):
		written := tree.QuoteKey(node.Text)
		if meant := events.WithoutUnit(key, text); meant != "" {
			written += ": " + meant
		}
		s.refuse(key, "must be %s, without a unit or a comma, and is %s", form, written)
	default:
		return value, true
	}
	return 0, false
}

func isOctal(digits, decimal string) bool {
	return len(digits) > 1 && digits[0] == '0' && unicode.IsDigit(rune(digits[1])) &&
		strings.TrimLeft(digits, "0") != strings.TrimLeft(decimal, "-0")
}

// set passes a key on to one of the policy's settings, which checks its range. It reports whether the key is there.
func (s section) set(policy *events.Policy, setting, key string) bool {
	var text string
	if key == "conserve_gpu_nodes" {
		text = strconv.FormatBool(s.flag(key, policy.ConserveGPUs))
	} else if key == "consolidate" {
		text = strconv.FormatBool(s.flag(key, policy.Consolidate))
	} else if value, found := s.number(key, numberForm(*policy, setting)); found {
		text = strconv.FormatFloat(value, 'f', -1, 64)
	} else {
		return false
	}
	s.pass(policy, setting, key, text)
	return true
}

func (s section) pass(policy *events.Policy, setting, key, text string) {
	err := policy.Set(setting, text)
	if err != nil {
		s.refuse(key, "%s", strings.TrimPrefix(err.Error(), setting+": "))
	}
}

// setOnType is set for a setting of one node type.
func (s section) setOnType(nodeType *events.NodeType, key string) bool {
	scratch := events.Policy{Types: []events.NodeType{*nodeType}}
	found := s.set(&scratch, "node_types."+nodeType.Name+"."+key, key)
	*nodeType = scratch.Types[0]
	return found
}

// checkName refuses what no tag or label can carry and no terminal should be sent.
func (l *loader) checkName(line int, what, name string) {
	const longest = 255
	switch {
	case strings.TrimSpace(name) == "":
		l.failAt(line, "%s is empty", what)
	case len(name) > longest:
		l.failAt(line, "%s is longer than %d bytes", what, longest)
	case strings.ContainsFunc(name, unicode.IsControl):
		l.failAt(line, "%s holds a control character", what)
	default:
		l.warnOfCurlyQuotes(line, what, name)
	}
}
