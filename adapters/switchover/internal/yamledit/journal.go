package yamledit

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A journal has what an undo cannot tell from the edited text.
type journal struct {
	Changes []change
	Notes   map[string]string
}

// A change is one value that was added or overwritten.
type change struct {
	At Path
	// Was is the earlier text, or nil if there was no such entry.
	Was *string
	// Now is the fingerprint of what was written. Any other value is the user's, and stays. If empty, none stays.
	Now string
}

// empty is the fingerprint of an empty list or mapping.
const empty = "empty"

func fingerprint(value any) string {
	text := canonical(value)
	if text == "[]" || text == "{}" {
		return empty
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

func (f *File) changeAt(path Path) int {
	return slices.IndexFunc(f.journal.Changes, func(c change) bool { return slices.Equal(c.At, path) })
}

// note adds a change. Of several at one place, the first has the text to go back to.
func (f *File) note(path Path, was *string, now any) {
	if i := f.changeAt(path); i >= 0 {
		f.journal.Changes[i].Now = fingerprint(now)
		return
	}
	f.journal.Changes = append(f.journal.Changes, change{At: slices.Clone(path), Was: was, Now: fingerprint(now)})
}

// Notes returns the caller's own part of the journal, to read and to change.
func (f *File) Notes() map[string]string { return f.journal.Notes }

// HasJournal reports whether the journal holds anything.
func (f *File) HasJournal() bool { return len(f.journal.Changes)+len(f.journal.Notes) > 0 }

// Changed reports whether the journal has a change at a path.
func (f *File) Changed(path Path) bool { return f.changeAt(path) >= 0 }

// Put gives a key a value, and makes the mappings above it. [File.Undo] takes that back, unless the value has changed.
func (f *File) Put(path Path, value any) {
	if f.Has(path) && Equal(f.Get(path), value) {
		return
	}
	f.Provide(path.Parent(), Map{})
	f.own(path.Parent())
	f.release(path)
	if f.err != nil {
		return
	}
	// An earlier change that the user has edited since is theirs now.
	f.journal.Changes = slices.DeleteFunc(f.journal.Changes, func(c change) bool {
		return slices.Equal(c.At, path) && !f.isAsWritten(c)
	})
	var was *string
	if f.root.at(path.Parent()).index(path.Last()) >= 0 {
		was = new(f.Source(path))
	}
	f.note(path, was, value)
	items, isList := value.([]any)
	if !isList {
		f.Set(path, value)
		return
	}
	f.Set(path, []any{})
	for _, item := range items {
		f.Append(path, item)
	}
}

// Provide is [File.Put] for a key that is absent or null. Any other stays.
func (f *File) Provide(path Path, value any) {
	if f.Get(path) == nil {
		f.Put(path, value)
	}
}

// Add appends an item that has a name, and makes the list. [File.Undo] takes that back, unless the item has changed.
func (f *File) Add(list Path, item Map) Path {
	f.Provide(list, []any{})
	f.Append(list, item)
	if f.err != nil {
		return list
	}
	items := f.Get(list).([]any)
	path := list.To(stepTo(items, slices.IndexFunc(items, func(other any) bool { return Equal(other, item) })))
	f.note(path, nil, item)
	return path
}

// Claim makes [File.Undo] take back the change at a path, whatever the value has become by then.
func (f *File) Claim(path Path) {
	if i := f.changeAt(path); i >= 0 {
		f.journal.Changes[i].Now = ""
	}
}

// followRenames points the journal at an object that has been renamed, if it is the only one of its kind.
func (f *File) followRenames() {
	for _, each := range f.journal.Changes {
		for depth, step := range each.At {
			list := each.At[:depth]
			kind, _, named := strings.Cut(step, ":")
			if !named || f.Has(list.To(step)) || !f.IsList(list) {
				continue
			}
			ofKind := slices.DeleteFunc(f.Children(list), func(p Path) bool { return f.Text(p.To("kind")) != kind })
			if len(ofKind) == 1 && !f.Changed(ofKind[0].To(each.At[depth+1:]...)) {
				each.At[depth] = ofKind[0].Last()
			}
		}
	}
}

// Undo takes back the journal's changes, the last first, and empties it.
func (f *File) Undo() {
	for _, each := range slices.Backward(slices.Clone(f.journal.Changes)) {
		if f.err == nil && f.isAsWritten(each) {
			f.restore(each)
		}
	}
	f.journal = journal{Notes: map[string]string{}}
}

func (f *File) isAsWritten(c change) bool {
	parent := f.root.at(c.At.Parent())
	return parent != nil && parent.index(c.At.Last()) >= 0 && (c.Now == "" || c.Now == fingerprint(f.Get(c.At)))
}

func (f *File) restore(c change) {
	if c.Was == nil {
		f.own(c.At.Parent())
		f.release(c.At)
		f.remove(c.At, true)
		return
	}
	trial := f.Clone()
	trial.collapse(c.At)
	trial.SetSource(c.At, *c.Was)
	// The copy of an alias stays if its anchor has gone.
	if trial.err == nil || !strings.HasPrefix(strings.TrimSpace(*c.Was), "*") {
		f.text, f.root, f.err = trial.text, trial.root, trial.err
	}
}

// collapse empties a block collection, which leaves the comment on its key's line outside the value's text.
func (f *File) collapse(path Path) {
	n := f.root.at(path)
	if n.flow || len(n.entries) == 0 || n.parent.kind != yaml.MappingNode || slices.Contains(path, mergeKey) {
		return
	}
	nothing := any(Map{})
	if n.kind == yaml.SequenceNode {
		nothing = []any{}
	}
	f.commit(path, updated(f.root.meaning(), path, func(any) any { return nothing }),
		attempt{{n.slot, n.slot, emptied(n)}, {lineEnd(f.text, n.slot), lineEnd(f.text, n.end), ""}})
}
