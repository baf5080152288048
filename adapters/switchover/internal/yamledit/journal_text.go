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
// Files outlive releases, so later ones must go on reading these lines:
//
//	added PATH [FINGERPRINT]
//	changed PATH [FINGERPRINT] from "TEXT"
//	keeps NAME "TEXT"
//
// A + in a path marks a mapping or list that was added to hold the next step.
const (
	commentPrefix = "# tidelog init: "
	heading       = "--undo reads these lines, and removes them."
)

var (
	journalComment = regexp.MustCompile(`(?:\r\n?|\n)[ \t]*` + commentPrefix +
		`((?:--undo|added|changed|keeps) [^\r\n]*)`)
	changeLine = regexp.MustCompile(`^(?:added|changed) ([^ ]+)(?: ([0-9a-f]{8}|` + empty + `))?(?: from (".*"))?$`)
	noteLine   = regexp.MustCompile(`^keeps (\S+) (".*")$`)

	escapeStep   = strings.NewReplacer("%", "%25", "/", "%2F", " ", "%20", "+", "%2B", "\n", "%0A", "\r", "%0D")
	unescapeStep = strings.NewReplacer("%25", "%", "%2F", "/", "%20", " ", "%2B", "+", "%0A", "\n", "%0D", "\r")
)

// TakeJournal reads the journal that [File.PutJournal] left, and takes it out of the text.
// In JSON it is under one of the keys.
func (f *File) TakeJournal(keys ...Path) {
	var lines []string
	var cuts attempt
	for _, found := range journalComment.FindAllStringSubmatchIndex(f.text, -1) {
		lines = append(lines, f.text[found[2]:found[3]])
		cuts = append(cuts, splice{found[0], found[1], ""})
	}
	f.commit(nil, f.root.meaning(), cuts)
	for _, key := range keys {
		lines = append(lines, strings.Split(f.Text(key), "\n")...)
		f.Remove(key)
	}
	for _, line := range lines {
		if !f.journal.read(strings.TrimSpace(line)) {
			before, _, _ := strings.Cut(f.opened.text, line)
			f.Fail(fmt.Errorf("%s:%d: this record of `tidelog init` is damaged: restore it, or delete it",
				f.name, 1+strings.Count(before, "\n")))
		}
	}
	f.followRenames()
}

func (j *journal) read(line string) (ok bool) {
	if note := noteLine.FindStringSubmatch(line); note != nil {
		var text string
		err := json.Unmarshal([]byte(note[2]), &text)
		j.Notes[note[1]] = text
		return err == nil
	}
	parts := changeLine.FindStringSubmatch(line)
	if parts == nil {
		return line == "" || strings.HasPrefix(line, "--undo")
	}
	c := change{Now: parts[2]}
	for step := range strings.SplitSeq(parts[1], "/") {
		c.At = c.At.To(unescapeStep.Replace(strings.TrimPrefix(step, "+")))
		if strings.HasPrefix(step, "+") {
			j.Changes = append(j.Changes, change{At: slices.Clone(c.At), Now: empty})
		}
	}
	if strings.HasPrefix(line, "changed") && json.Unmarshal([]byte(parts[3]), &c.Was) != nil {
		return false
	}
	j.Changes = append(j.Changes, c)
	return true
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

func (j *journal) lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(j.Notes)) {
		lines = append(lines, "keeps "+name+" "+doubleQuoted(j.Notes[name]))
	}
	holders := 0
	for i, c := range j.Changes {
		if c.Was == nil && c.Now == empty && i+1 < len(j.Changes) && slices.Equal(j.Changes[i+1].At.Parent(), c.At) {
			holders++
			continue
		}
		lines, holders = append(lines, c.line(holders)), 0
	}
	return lines
}

// line writes a change, of whose path the given number of steps before the last were added to hold it.
func (c change) line(holders int) string {
	steps := make([]string, len(c.At))
	for i, step := range c.At {
		steps[i] = escapeStep.Replace(step)
		if below := len(c.At) - 1 - i; below > 0 && below <= holders {
			steps[i] = "+" + steps[i]
		}
	}
	what := strings.TrimSpace(strings.Join(steps, "/") + " " + c.Now)
	if c.Was == nil {
		return "added " + what
	}
	return "changed " + what + " from " + doubleQuoted(*c.Was)
}
