// Package yamledit changes the text of a YAML or JSON file in place, so that all else stays byte for byte.
// Each edit is parsed again and compared with what it should mean. Edits that overwrite something are noted in a
// journal, from which they can be taken back.
package yamledit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// File is a text that is being edited. It keeps the first error, after which edits do nothing.
type File struct {
	name, text string
	// root is a list of the documents that are not empty.
	root     *node
	style    style
	encoding encoding.Encoding
	journal  journal
	// opened is the file before any edit, whose lines are the ones that its user sees.
	opened *File
	err    error
}

// Open parses a file. The caller must have bounded what its aliases expand to. The name is for errors.
func Open(name string, data []byte) (*File, error) {
	f := &File{name: name, encoding: encoding.Nop, journal: journal{Notes: map[string]string{}}}
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		f.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		f.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	text, err := f.encoding.NewDecoder().Bytes(data)
	if err == nil {
		f.text = string(text)
		f.root, err = parse(f.text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.style, f.opened = styleOf(f.text, f.root), &File{text: f.text, root: f.root}
	return f, nil
}

// Bytes returns the text in the file's own encoding.
func (f *File) Bytes() ([]byte, error) {
	if f.err != nil {
		return nil, f.err
	}
	return f.encoding.NewEncoder().Bytes([]byte(f.text))
}

// Err returns the first error.
func (f *File) Err() error { return f.err }

// Refuse ends the editing with an error about a place.
func (f *File) Refuse(at Path, format string, args ...any) {
	f.Fail(fmt.Errorf("%s:%d: %s", f.name, f.line(at), fmt.Sprintf(format, args...)))
}

// Fail ends the editing with an error.
func (f *File) Fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// Clone returns a copy on which to try an edit.
func (f *File) Clone() *File {
	clone := *f
	clone.journal = journal{Changes: slices.Clone(f.journal.Changes), Notes: maps.Clone(f.journal.Notes)}
	return &clone
}

// line returns the line at which a path ends or breaks off, in the file as it was opened.
func (f *File) line(path Path) int {
	at, offset := f.opened.root, 0
	for _, step := range path {
		found := at.find(step)
		if found == nil {
			break
		}
		at, offset = found.value, found.start
	}
	return 1 + len(lineBreak.FindAllStringIndex(f.opened.text[:offset], -1))
}

// A splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// An attempt is one way to write an edit. Its splices are in the order of the text.
type attempt []splice

func (a attempt) applyTo(text string) string {
	for _, each := range slices.Backward(a) {
		text = text[:each.from] + each.text + text[each.to:]
	}
	return text
}

// commit takes the first attempt after which the documents mean what is wanted.
func (f *File) commit(at Path, wanted any, attempts ...attempt) {
	f.commitIf(at, func(root *node) bool { return Equal(root.meaning(), wanted) }, attempts...)
}

func (f *File) commitIf(at Path, accept func(root *node) bool, attempts ...attempt) {
	if f.err != nil {
		return
	}
	for _, each := range attempts {
		text := each.applyTo(f.text)
		root, err := parse(text)
		if err == nil && accept(root) {
			f.text, f.root = text, root
			return
		}
	}
	cure := "write it as plain `key: value` and `- item` lines, without anchors or tags"
	if !f.style.json && !strings.HasSuffix(f.text, "\n") {
		cure = "end the file with a line break, or " + cure
	}
	f.Refuse(at, "cannot edit %s without changing something else: %s", at.describe(), cure)
}
