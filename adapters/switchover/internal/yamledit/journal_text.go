package yamledit

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The journal is kept in the file itself: in comments, or in JSON, which has none, as the text of a key.
const (
	commentPrefix = "# tidelog init: "
	heading       = "--undo reads these lines, and removes them."
)

var journalLine = regexp.MustCompile(`(?:\r\n?|\n)[ \t]*` + commentPrefix + `(\{[^\r\n]*|--undo reads[^\r\n]*)`)

// TakeJournal reads the journal that [File.PutJournal] left, and takes it out of the text.
// In JSON it is under one of the keys.
func (f *File) TakeJournal(keys ...Path) {
	var lines []string
	var cuts attempt
	for _, found := range journalLine.FindAllStringSubmatchIndex(f.text, -1) {
		lines = append(lines, f.text[found[2]:found[3]])
		cuts = append(cuts, splice{found[0], found[1], ""})
	}
	f.commit(nil, f.root.meaning(), cuts)
	for _, key := range keys {
		lines = append(lines, strings.Split(f.Text(key), "\n")...)
		f.Remove(key)
	}
	for _, line := range lines {
		f.readJournalLine(strings.TrimSpace(line))
	}
}

func (f *File) readJournalLine(line string) {
	if line == "" || line == heading {
		return
	}
	var read struct {
		change
		Notes map[string]string `json:"notes"`
	}
	err := json.Unmarshal([]byte(line), &read)
	if (err != nil || len(read.At)+len(read.Notes) == 0) && f.err == nil {
		before, _, _ := strings.Cut(f.opened.text, line)
		f.err = fmt.Errorf("%s:%d: this record of `tidelog init` is damaged: restore it, or delete it",
			f.name, 1+strings.Count(before, "\n"))
	}
	if len(read.At) > 0 {
		f.journal.Changes = append(f.journal.Changes, read.change)
	}
	maps.Copy(f.journal.Notes, read.Notes)
}

// PutJournal writes the journal into the text, unless it is empty. In JSON it goes under the key.
func (f *File) PutJournal(key Path) {
	if len(f.journal.Changes)+len(f.journal.Notes) == 0 {
		return
	}
	if f.style.json {
		f.Provide(key.Parent(), Map{})
		f.Set(key, strings.Join(f.journal.lines(), "\n"))
		return
	}
	newline := f.style.newline + commentPrefix
	comments := newline + heading + newline + strings.Join(f.journal.lines(), newline)
	// A block scalar at the very end of a file may allow nothing after it.
	f.commit(nil, f.root.meaning(), insertion(f.lastLineEnd(), comments), insertion(lineEnd(f.text, 0), comments))
}

func (j journal) lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(j.Notes)) {
		lines = append(lines, compactJSON(map[string]any{"notes": map[string]string{name: j.Notes[name]}}))
	}
	for _, each := range j.Changes {
		lines = append(lines, compactJSON(each))
	}
	return lines
}
