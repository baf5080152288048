package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/replay/timetext"
)

// ParseError is a mistake in a scenario.
type ParseError struct {
	// Path has the keys and list indexes that lead to the mistake, or towards it.
	Path []string
	err  error
}

func (e *ParseError) Error() string { return e.err.Error() }
func (e *ParseError) Unwrap() error { return e.err }

// placed puts a path in front of the one that an error has so far.
func placed(err error, path ...string) error {
	if inner, ok := errors.AsType[*ParseError](err); ok {
		path = append(path, inner.Path...)
	}
	return &ParseError{Path: path, err: err}
}

// decode is strict, and words its errors for someone who wrote YAML.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[string]string{
			"float64": "a number", "int": "a whole number", "uint64": "a whole number from 0", "string": "text",
			"slice": "a list", "bool": "true or false",
		}
		expected := cmp.Or(wanted[mismatch.Type.Kind().String()], "keys and values")
		text := fmt.Sprintf("%s: found %s, expected %s", mismatch.Field, mismatch.Value, expected)
		return placed(errors.New(strings.TrimPrefix(text, ": ")), strings.Split(mismatch.Field, ".")...)
	}
	if quoted, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		key, _ := strconv.Unquote(quoted)
		return placed(fmt.Errorf("unknown key %s; `tidelog simulate --example` shows every key", quoted), key)
	}
	return err
}

// refuseEmpty finds a key with no value. YAML reads {CPU:2} as one, which would silently ask for nothing.
func refuseEmpty(value any) error {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if err := refuseEmpty(item); err != nil {
				return placed(err, strconv.Itoa(i))
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] == nil {
				return placed(fmt.Errorf("%q has no value; write one, after a colon and a space", key), key)
			}
			if err := refuseEmpty(value[key]); err != nil {
				return placed(err, key)
			}
		}
	}
	return nil
}

// span is a length of time as people write it.
type span time.Duration

func (s *span) UnmarshalJSON(data []byte) error {
	parsed, err := timetext.ParseShift(textOf(data))
	if err != nil {
		return err
	}
	if parsed.Abs() > longestStory {
		return fmt.Errorf("%s is not a length of time up to %d days, the limit of a simulation",
			data, longestStory/(24*time.Hour))
	}
	*s = span(parsed)
	return nil
}

func (s span) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(s).String()) }

// scalar is a setting's value: text without its quotes, and a number, a list or a map as JSON.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	*s = scalar(textOf(data))
	return nil
}

// textOf returns a JSON string's content, and any other value as it is written.
func textOf(data []byte) string {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return string(data)
	}
	return text
}
