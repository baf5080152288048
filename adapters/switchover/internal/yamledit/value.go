package yamledit

import (
	"slices"
	"strconv"
	"strings"
)

// Map is a mapping in the order in which it is written. A value is a Map, a []any, a string, a Plain or nil.
type Map []Pair

// Pair is one key of a [Map].
type Pair struct {
	Key   string
	Value any
}

// Plain is a scalar that is written as it stands, such as a number or a flag.
type Plain string

// Pairs returns a Map of keys and values that alternate.
func Pairs(alternating ...any) (m Map) {
	for pair := range slices.Chunk(alternating, 2) {
		m = append(m, Pair{pair[0].(string), pair[1]})
	}
	return m
}

func (m Map) index(key string) int {
	return slices.IndexFunc(m, func(pair Pair) bool { return pair.Key == key })
}

// Get returns the value of a key, or nil.
func (m Map) Get(key string) any {
	if i := m.index(key); i >= 0 {
		return m[i].Value
	}
	return nil
}

// Text returns a scalar as text, and "" for any other value.
func Text(value any) string {
	if plain, ok := value.(Plain); ok {
		return string(plain)
	}
	text, _ := value.(string)
	return text
}

// Equal compares two values. The order of keys does not count.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Map:
		b, isMap := b.(Map)
		sameKey := func(p, q Pair) bool { return p.Key == q.Key }
		if isMap && slices.EqualFunc(a, b, sameKey) {
			return slices.EqualFunc(a, b, func(p, q Pair) bool { return Equal(p.Value, q.Value) })
		}
		return isMap && canonical(a) == canonical(b)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, Equal)
	}
	return a == b
}

// canonical returns the same text for values that are equal. Fingerprints in users' files depend on it.
func canonical(value any) string {
	var parts []string
	switch value := value.(type) {
	case Map:
		for _, pair := range value {
			parts = append(parts, strconv.Quote(pair.Key)+":"+canonical(pair.Value))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case string:
		return strconv.Quote(value)
	}
	return Text(value)
}

// updated returns a copy of a value in which what stands at a path has been passed through change.
func updated(value any, path Path, change func(any) any) any {
	if len(path) == 0 {
		return change(value)
	}
	if items, isList := value.([]any); isList {
		items = slices.Clone(items)
		i := indexOf(items, path[0])
		items[i] = updated(items[i], path[1:], change)
		return items
	}
	pairs := slices.Clone(value.(Map))
	if pairs.index(path[0]) < 0 {
		pairs = append(pairs, Pair{Key: path[0]})
	}
	i := pairs.index(path[0])
	pairs[i].Value = updated(pairs[i].Value, path[1:], change)
	return pairs
}
