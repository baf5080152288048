package clusteryaml

import (
	"fmt"
	"strings"
)

// CurlyQuotes is empty unless a name holds the quotes of a word processor, which YAML takes for part of the name.
// Then it is the rest of a sentence that begins with the name's place. It does not quote the name.
func CurlyQuotes(name string) string {
	for _, c := range name {
		if strings.ContainsRune("‘’‚‛“”„‟«»‹›", c) {
			return fmt.Sprintf("holds a curly quote (%c), which counts as part of it: use straight quotes, or none", c)
		}
	}
	return ""
}

// warnOfCurlyQuotes does not refuse, because a cluster may be running under such a name.
func (l *loader) warnOfCurlyQuotes(line int, what, name string) {
	if complaint := CurlyQuotes(name); complaint != "" {
		l.warnAt(line, "%s %s", what, complaint)
	}
}
