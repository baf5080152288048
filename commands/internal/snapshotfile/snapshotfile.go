// Package snapshotfile reads the JSON description of a cluster that `tidelog plan` takes.
package snapshotfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is about twenty times a snapshot of 10,000 nodes.
const MaxSize = 64 << 20

// File is a snapshot as it is written.
type File struct {
	Nodes     []Node    `json:"nodes"`
	Demands   []Counted `json:"demands"`
	Groups    []Group   `json:"placement_groups"`
	Requested []Counted `json:"requested"`
}

// Node is a pending or running node.
type Node struct {
	ID          string             `json:"id"`
	Type        string             `json:"type"`
	State       string             `json:"state"`
	Total       map[string]float64 `json:"total"`
	Available   map[string]float64 `json:"available"`
	Labels      map[string]string  `json:"labels"`
	IdleSeconds float64            `json:"idle_seconds"`
}

// Counted is some copies of a shape.
type Counted struct {
	Resources map[string]float64 `json:"resources"`
	// Count is a float, as writers of JSON often give a whole number as 4.0.
	Count    *float64          `json:"count"`
	Selector map[string]string `json:"label_selector"`
}

// Group is a pending placement group.
type Group struct {
	Strategy string               `json:"strategy"`
	Bundles  []map[string]float64 `json:"bundles"`
}

// Read decodes a snapshot. Its errors begin with the name and, where it is known, the line.
func Read(name string, from io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxSize {
		return File{}, fmt.Errorf("%s: larger than %d MiB, the limit for a snapshot", name, MaxSize>>20)
	}
	var file File
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&file); err == nil {
		if _, err := decoder.Token(); err != io.EOF {
			return File{}, fmt.Errorf("%s:%d: more follows the snapshot; the file must hold one JSON object", name, lineAt(data, decoder.InputOffset()))
		}
		return file, refuseNulls(name, data)
	}
	return File{}, explain(name, data, err)
}

// refuseNulls finds a null among an entry's amounts or labels, which decoding has taken for 0 or "".
// JavaScript and pandas write one for NaN.
func refuseNulls(name string, data []byte) error {
	const entryDepth = 3
	if !bytes.Contains(data, []byte("null")) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for depth := 0; ; {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return nil
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		case token == nil && depth > entryDepth:
			return fmt.Errorf("%s:%d: found null; give a value, or leave the key out", name, lineAt(data, decoder.InputOffset()))
		}
	}
}

func explain(name string, data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: not valid JSON: %w", name, lineAt(data, syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[string]string{"float64": "a number", "string": "text in quotes", "slice": "a list"}[mismatch.Type.Kind().String()]
		if wanted == "" {
			wanted = "an object"
		}
		return fmt.Errorf("%s:%d: %s: found %s, expected %s", name, lineAt(data, mismatch.Offset), cmp.Or(mismatch.Field, "the snapshot"), mismatch.Value, wanted)
	}
	if key, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return fmt.Errorf("%s:%d: unknown key %s; `tidelog plan --help` shows the format", name, lineAt(data, int64(bytes.Index(data, []byte(key)))), key)
	}
	return fmt.Errorf("%s: the file is empty or cut short; it must hold one JSON object", name)
}

func lineAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:min(max(offset, 0), int64(len(data)))], []byte("\n"))
}
