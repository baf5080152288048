package tree

import (
	"bytes"
	"regexp"
	"sort"
	"strings"
)

// hints say what usually lies behind a complaint of the parser.
var hints = []struct{ complaint, hint string }{
	{
		"mapping values are not allowed",
		`check the indentation and the colon of the line above, and quote a value that holds ": "`,
	},
	{"could not find expected ':'", "a key needs a colon and a space after it"},
	{"did not find expected key", "check the indentation and the quotes"},
	{"did not find expected '-'", "check the indentation of the list"},
	{"did not find expected ','", "a bracket is not closed, or a comma is missing"},
	{"did not find expected node content", "a value is missing, or a bracket is not closed"},
	{"unexpected end of stream", "a quote is not closed"},
	{"unknown escape character", "put text with backslashes in single quotes"},
	{"cannot start any token", "quote a value that begins with @, % or a backquote"},
}

// explain turns the parser's error into one with the line at fault and a cure.
func explain(text []byte, cause error) error {
	complaint := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(cause.Error(), "")
	upToFault := bytes.TrimSuffix(faultyPrefix(text, cause), []byte("\n"))
	line := 1 + bytes.Count(upToFault, []byte("\n"))
	content := string(upToFault[bytes.LastIndexByte(upToFault, '\n')+1:])
	switch indent := content[:len(content)-len(strings.TrimLeft(content, " \t"))]; {
	case strings.Contains(complaint, "exceeded max depth"):
		return errTooDeep(line)
	case strings.Contains(complaint, "anchor"):
		// The parser would quote the name, which may be a password that begins with a star.
		return errorAt(line, "not valid YAML: an alias (*) names no anchor (&) above it: "+
			"quote a value that begins with *")
	case strings.Contains(indent, "\t"):
		return errorAt(line, "not valid YAML: this line is indented with a tab: use spaces")
	case strings.HasPrefix(content, "<<<<<<<"), strings.HasPrefix(content, "======="):
		return errorAt(line, "not valid YAML: this line is the marker of a merge conflict: resolve it")
	case strings.HasPrefix(content, "```"):
		return errorAt(line, "not valid YAML: this line is a Markdown code fence: remove it")
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("//")):
		return errorAt(line, "not valid YAML: the file begins with //, and a comment begins with #")
	case strings.Contains(content, "\ufeff"):
		return errorAt(line, "not valid YAML: this line holds a byte order mark (U+FEFF): "+
			"if two files were joined here, end the first with a line break")
	case strings.Contains(content, "\u00a0"):
		return errorAt(line, "not valid YAML: this line holds a no-break space (U+00A0): use plain spaces")
	}
	for _, each := range hints {
		if strings.Contains(complaint, each.complaint) {
			return errorAt(line, "not valid YAML (%s): %s", complaint, each.hint)
		}
	}
	return errorAt(line, "not valid YAML (%s)", complaint)
}

// faultyPrefix returns the fewest whole lines that bring the error about. The parser names the start
// of the enclosing block, which can be a page away.
func faultyPrefix(text []byte, cause error) []byte {
	lineEnd := func(offset int) int {
		if at := bytes.IndexByte(text[offset:], '\n'); at >= 0 {
			return offset + at + 1
		}
		return len(text)
	}
	fails := map[int]bool{len(text): true}
	return text[:lineEnd(sort.Search(len(text), func(offset int) bool {
		end := lineEnd(offset)
		if _, known := fails[end]; !known {
			_, err := parse(text[:end])
			fails[end] = err != nil && err.Error() == cause.Error()
		}
		return fails[end]
	}))]
}
