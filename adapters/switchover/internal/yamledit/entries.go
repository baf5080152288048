package yamledit

// This file has the splices that add and remove one entry. Removing what was added gives the old text back.

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

func insertion(at int, text string) attempt { return attempt{{at, at, text}} }

// additions returns the ways to make a Pair or an item the ith entry of a collection.
func (f *File) additions(n *node, i int, entry any) (attempts []attempt) {
	for _, s := range f.style.variants() {
		switch {
		case n.parent == nil:
			attempts = append(attempts, f.addDocument(entry)...)
		case f.opensAsBlock(n):
			indent := indentAt(f.text, n.parent.entries[0].start) + s.step(n.kind == yaml.SequenceNode)
			end := lineEnd(f.text, n.end)
			line := s.newline + indent + s.blockEntry(entry, indent)
			attempts = append(attempts, attempt{{n.slot, n.end, ""}, {end, end, line}})
		case n.flow:
			attempts = append(attempts, f.addToFlow(n, i, s.inline(entry, true)))
		default:
			indent := indentAt(f.text, n.entries[0].start)
			attempts = append(attempts, f.addToBlock(n, i, s.newline+indent, s.blockEntry(entry, indent))...)
		}
	}
	return attempts
}

// opensAsBlock reports whether the node is the `[]` or `{}` of a key, which gives way to lines below that key.
func (f *File) opensAsBlock(n *node) bool {
	return !n.inFlow() && n.parent.kind == yaml.MappingNode && f.text[n.slot:n.end] == emptied(n)
}

func emptied(n *node) string {
	if n.kind == yaml.SequenceNode {
		return " []"
	}
	return " {}"
}

var blankLines = regexp.MustCompile(`^((\r\n?|\n)[ \t]*)*`)

func (f *File) addToBlock(n *node, i int, newline, entry string) (attempts []attempt) {
	if i > 0 {
		end := lineEnd(f.text, n.entries[i-1].value.end)
		attempts = append(attempts, insertion(f.pastInnerComments(end, newline), newline+entry))
		// Blank lines belong to a block scalar that keeps them.
		pastBlanks, _ := endOfLineAbove(f.text, end+len(blankLines.FindString(f.text[end:])))
		attempts = append(attempts, insertion(max(end, pastBlanks), newline+entry))
	}
	if n.kind == yaml.MappingNode {
		// The order of keys means nothing, and a block scalar at the very end of a file may allow nothing after it.
		i = len(n.entries) - 1
	}
	if i == len(n.entries) {
		return attempts
	}
	if above, ownLine := endOfLineAbove(f.text, n.entries[i].start); ownLine {
		return append(attempts, insertion(above, newline+entry))
	}
	return append(attempts, insertion(n.entries[i].start, entry+newline))
}

// pastInnerComments passes over the comment lines that are indented further than newline, which end the entry above.
func (f *File) pastInnerComments(end int, newline string) int {
	for strings.HasPrefix(f.text[end:], newline+" ") {
		next := lineEnd(f.text, end+len(newline))
		if !strings.HasPrefix(strings.TrimSpace(f.text[end:next]), "#") {
			break
		}
		end = next
	}
	return end
}

// restOfEntryLine matches what may follow an entry of a flow collection that ends its line.
var restOfEntryLine = regexp.MustCompile(`^[ \t]*(,?)[ \t]*(#.*)?$`)

// ownLine reports whether an entry of a flow collection shares its lines with no other, and whether a comma follows.
func (f *File) ownLine(e entry) (alone, comma bool) {
	_, first := endOfLineAbove(f.text, e.start)
	rest := restOfEntryLine.FindStringSubmatch(f.text[e.value.end:lineEnd(f.text, e.value.end)])
	return first && rest != nil, rest != nil && rest[1] != ""
}

func (f *File) addToFlow(n *node, i int, entry string) attempt {
	if len(n.entries) == 0 {
		above, closesBelow := endOfLineAbove(f.text, n.end-1)
		if closesBelow {
			return insertion(above, f.style.newline+indentAt(f.text, n.end-1)+f.style.keyIndent+entry)
		}
		return insertion(n.body+1, entry)
	}
	neighbour := n.entries[max(0, i-1)]
	alone, comma := f.ownLine(neighbour)
	newline, end := f.style.newline+indentAt(f.text, neighbour.start), neighbour.value.end
	switch {
	case i == 0 && alone:
		return insertion(neighbour.start, entry+","+newline)
	case i == 0:
		return insertion(neighbour.start, entry+", ")
	case !alone || !comma && skipPast(f.text, end, ',') > end:
		return insertion(end, ", "+entry)
	case comma:
		return insertion(lineEnd(f.text, end), newline+entry+",")
	}
	return append(insertion(end, ","), insertion(lineEnd(f.text, end), newline+entry)...)
}

// addDocument returns the splices that put a document at the end, and those that put it before the last.
func (f *File) addDocument(value any) []attempt {
	last, newline := f.root.entries[len(f.root.entries)-1], f.style.newline
	if f.style.json {
		return []attempt{insertion(last.value.end, newline+f.style.inline(value, true))}
	}
	text, separator := f.style.blockEntries(value, ""), newline+"---"+newline
	return []attempt{insertion(f.lastLineEnd(), separator+text), insertion(last.start, text+separator)}
}

func (f *File) lastLineEnd() int {
	return len(strings.TrimSuffix(strings.TrimSuffix(f.text, "\n"), "\r"))
}

// removal returns the splices that take the ith entry out of a collection.
func (f *File) removal(n *node, i int) attempt {
	e := n.entries[i]
	above, ownLine := endOfLineAbove(f.text, e.start)
	lines := splice{above, lineEnd(f.text, e.value.end), ""}
	switch {
	case n.parent == nil && f.style.json:
		return attempt{{above, e.value.end, ""}}
	case n.parent == nil:
		return attempt{f.withSeparator(lines, e.start)}
	case n.flow:
		return f.removeFromFlow(n, i, lines)
	case len(n.entries) == 1 && ownLine:
		return attempt{{n.slot, n.slot, emptied(n)}, lines}
	case len(n.entries) == 1:
		return attempt{{n.slot, n.end, emptied(n)}}
	case ownLine:
		return attempt{lines}
	}
	return attempt{{e.start, n.entries[min(i+1, len(n.entries)-1)].start, ""}}
}

// withSeparator extends the removal of a document's lines to the --- before it, or else to the one after it.
func (f *File) withSeparator(lines splice, start int) splice {
	separator := f.style.newline + "---"
	switch {
	case strings.HasSuffix(f.text[:lines.from], separator):
		lines.from -= len(separator)
	case strings.HasPrefix(f.text[lines.to:], separator+f.style.newline):
		lines.from, lines.to = start, lines.to+len(separator+f.style.newline)
	}
	return lines
}

func (f *File) removeFromFlow(n *node, i int, lines splice) attempt {
	e, last := n.entries[i], i == len(n.entries)-1
	alone, comma := f.ownLine(e)
	switch {
	case alone && (comma || len(n.entries) == 1):
		return attempt{lines}
	case alone && last:
		after := skipPast(f.text, n.entries[i-1].value.end, ',')
		return attempt{{after - 1, after, ""}, lines}
	case i > 0:
		return attempt{{n.entries[i-1].value.end, e.value.end, ""}}
	case last:
		return attempt{{e.start, skipPast(f.text, e.value.end, ','), ""}}
	}
	return attempt{{e.start, n.entries[1].start, ""}}
}
