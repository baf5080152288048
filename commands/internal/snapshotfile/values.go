package snapshotfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Each function here reads the value that begins with the scanner's current token.

// A field is a key that a record may have, and the reader of its value.
type field struct {
	key  string
	read func() error
}

func into[T any](target *T, read func() (T, error)) func() error {
	return func() (err error) {
		*target, err = read()
		return err
	}
}

// record reads an object with known keys, in any case. A key whose value is null counts as left out.
func (s *scanner) record(fields ...field) error {
	seen := make([]bool, len(fields))
	return s.object(func(key string) error {
		at := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.key, key) })
		if at < 0 {
			return fmt.Errorf("unknown key %.64q; `tidelog plan --help` shows the format", key)
		}
		if seen[at] {
			return s.repeated(key)
		}
		seen[at] = true
		if err := s.next(); err != nil || s.token == nil {
			return err
		}
		s.path = append(s.path, fields[at].key)
		defer func() { s.path = s.path[:len(s.path)-1] }()
		return fields[at].read()
	})
}

// mapOf reads an object with keys of the user's choice. As in Ray, "CPU" and "cpu" are two names.
func mapOf[T any](s *scanner, read func() (T, error)) (map[string]T, error) {
	values := map[string]T{}
	err := s.object(func(key string) (err error) {
		if _, seen := values[key]; seen {
			return s.repeated(key)
		}
		if len(values) == maxKeys {
			return fmt.Errorf("%s: an object may hold %d keys; leave some out", s.place(), maxKeys)
		}
		if err := s.next(); err != nil {
			return err
		}
		values[key], err = read()
		return err
	})
	return values, err
}

// object calls member with each key. It is for member to move on to the value.
func (s *scanner) object(member func(key string) error) error {
	if s.token != json.Delim('{') {
		return s.mismatch("an object")
	}
	for {
		if err := s.next(); err != nil {
			return err
		}
		key, more := s.token.(string)
		if !more {
			return nil
		}
		if err := member(key); err != nil {
			return err
		}
	}
}

func (s *scanner) list(item func(index int) error) error {
	if s.token != json.Delim('[') {
		return s.mismatch("a list")
	}
	for index := 0; ; index++ {
		if err := s.next(); err != nil || s.token == json.Delim(']') {
			return err
		}
		if err := item(index); err != nil {
			return err
		}
	}
}

func (s *scanner) text() (string, error) {
	text, ok := s.token.(string)
	if !ok {
		return "", s.mismatch("text in quotes")
	}
	return text, nil
}

func (s *scanner) number() (float64, error) {
	number, ok := s.token.(float64)
	if !ok {
		return 0, s.mismatch("a number")
	}
	return number, nil
}

func (s *scanner) place() string { return cmp.Or(strings.Join(s.path, "."), "the snapshot") }

func (s *scanner) repeated(key string) error {
	return fmt.Errorf("%s: the key %.64q is repeated; merge the two, or remove one", s.place(), key)
}

func (s *scanner) mismatch(wanted string) error {
	found := "object"
	switch token := s.token.(type) {
	case nil:
		// JavaScript and pandas write null for NaN, which must not pass for 0.
		return errors.New("found null; give a value, or leave it out")
	case string:
		found = "string"
	case float64:
		found = "number"
	case bool:
		found = "bool"
	case json.Delim:
		if token == '[' {
			found = "array"
		}
	}
	return fmt.Errorf("%s: found %s, expected %s", s.place(), found, wanted)
}
