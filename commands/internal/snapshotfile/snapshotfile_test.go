package snapshotfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// strict refuses the empty records, as the real taker does.
var strict = Records{
	Node:      func(node Node) error { return required(node.ID != "") },
	Demand:    func(_ int, counted Counted) error { return required(counted.Count != nil) },
	Requested: func(_ int, counted Counted) error { return required(counted.Count != nil) },
	Bundle:    func(map[string]float64) error { return nil },
	Group:     func(_ int, strategy string) error { return required(strategy != "") },
}

func required(present bool) error {
	if !present {
		return errors.New("incomplete")
	}
	return nil
}

// endless repeats a piece, in which # stands for a rising number.
type endless struct {
	piece, rest   string
	pieces, bytes int
}

func (e *endless) Read(buffer []byte) (int, error) {
	if e.rest == "" {
		e.pieces++
		e.rest = strings.ReplaceAll(e.piece, "#", fmt.Sprint(e.pieces))
	}
	count := copy(buffer, e.rest)
	e.rest, e.bytes = e.rest[count:], e.bytes+count
	return count, nil
}

func TestReadingEndsAtTheFirstFault(t *testing.T) {
	for _, c := range []struct {
		start, piece, want string
		mostRead           int
	}{
		{`{"nodes": [`, "{},", "s:1: nodes[0]: incomplete", 16 << 10},
		{`{"demands": [`, "\n{},", "s:2: demands[0]: incomplete", 16 << 10},
		{`{"requested": [`, "{},", "s:1: requested[0]: incomplete", 16 << 10},
		{`{"placement_groups": [`, "{},", "s:1: placement_groups[0]: incomplete", 16 << 10},
		{`{"placement_groups": [{"bundles": [`, "{},", "may hold 500000 bundles", 2 << 20},
		{`{"nodes": [{"labels": {`, `"k#": "",`, "nodes.labels: an object may hold 100000 keys", 2 << 20},
		{`{"nodes": [{"total": {`, `"CPU": 1,`, `the key "CPU" is repeated`, 16 << 10},
		{`{"nodes": [`, "[", "nodes: found array, expected an object", 16 << 10},
		{`{"nodes": [{"id": "`, "xxxxxxxx", "longer than 1.0 MiB", 4 << 20},
		{`{}`, "        ", "longer than 1.0 MiB", 4 << 20},
		{`{"nodes": [`, `{"id": "n"},` + strings.Repeat(" ", 1<<19), "larger than 64 MiB", 68 << 20},
	} {
		rest := &endless{piece: c.piece}
		err := Read("s", io.MultiReader(strings.NewReader(c.start), rest), strict)
		if err == nil || !strings.Contains(err.Error(), c.want) || rest.bytes > c.mostRead {
			t.Errorf("%s: got %v after %d bytes, want %q", c.start, err, rest.bytes, c.want)
		}
	}
}

func TestEncodingsAreReadOrNamed(t *testing.T) {
	const plain = "{\"nodes\":\r\n[{\"id\": \"café\"}]}\r\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(plain)
		return text
	}
	latin := strings.Replace(plain, "é", "\xe9", 1)
	for _, c := range []struct{ text, want string }{
		{"\ufeff" + plain, "café"},
		{utf16(unicode.LittleEndian, unicode.UseBOM), "café"},
		{utf16(unicode.BigEndian, unicode.UseBOM), "café"},
		{utf16(unicode.LittleEndian, unicode.IgnoreBOM), "s:1: this line holds a zero byte"},
		{utf16(unicode.BigEndian, unicode.IgnoreBOM), "s:1: this line holds a zero byte"},
		{latin, "s:2: this line is not UTF-8"},
		{"\ufeff" + latin, "s:2: this line is not UTF-8"},
		{"{\n\n“nodes”: []}", "s:3: not valid JSON: found U+201C"},
		{plain + "\n\"x", "s:4: more follows"},
		{"{\"nodes\": [],\n}", "s:2: not valid JSON (invalid character '}' looking for beginning of object key string); look for a stray comma"},
		{plain[:15], "s:2: the file is empty or cut short"},
	} {
		var got string
		if err := Read("s", strings.NewReader(c.text), Records{Node: func(node Node) error {
			got = node.ID
			return nil
		}}); err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}
