package pods

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// rules are rsync's exclude patterns. They are not git's: "a/b" matches at any depth, and "!" negates nothing.
type rules []rule

type rule struct {
	// path matches a path from the top of the transfer.
	path          *regexp.Regexp
	directoryOnly bool
}

// wildcard matches the parts of a pattern: an escape, a class, a run of stars, or any one character.
var wildcard = regexp.MustCompile(`(?s)\\.|\[[!^]?\]?(?:\[:[a-z]+:\]|[^\]])*\]|\*+|.`)

// with adds patterns, of which those that begin with a slash are anchored at dir.
func (r rules) with(dir string, patterns []string) rules {
	r = slices.Clip(r)
	for _, pattern := range patterns {
		start := `(?:^|/)`
		if rest, anchored := strings.CutPrefix(pattern, "/"); anchored {
			pattern, start = rest, "^"+regexp.QuoteMeta(dir)
		} else if rest, anywhere := strings.CutPrefix(pattern, "**/"); anywhere {
			pattern = rest
		}
		// Leaving a directory out leaves its contents out too, so "dir/***" comes to "dir/".
		if rest, whole := strings.CutSuffix(pattern, "/***"); whole {
			pattern = rest + "/"
		}
		pattern, directoryOnly := strings.CutSuffix(pattern, "/")
		// As in rsync, a pattern that cannot be read matches nothing.
		if compiled, err := regexp.Compile(`(?s)` + start + translate(pattern) + "$"); err == nil && pattern != "" {
			r = append(r, rule{compiled, directoryOnly})
		}
	}
	return r
}

func translate(pattern string) string {
	if !strings.ContainsAny(pattern, "*?[") {
		return regexp.QuoteMeta(pattern)
	}
	return wildcard.ReplaceAllStringFunc(pattern, func(part string) string {
		switch {
		case part == "*":
			return `[^/]*`
		case part[0] == '*':
			return `.*`
		case part == "?":
			return `[^/]`
		case strings.HasPrefix(part, "[!"), strings.HasPrefix(part, "[^"):
			return "[^/" + part[2:]
		case part[0] == '[':
			return part
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
}

// withFiles adds the patterns in a directory's ignore files.
func (r rules) withFiles(local, dir string, names []string) (rules, error) {
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(local, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' })
		r = r.with(dir, slices.DeleteFunc(lines, func(line string) bool { return line[0] == '#' || line[0] == ';' }))
	}
	return r, nil
}

func (r rules) match(name string, directory bool) bool {
	return slices.ContainsFunc(r, func(each rule) bool {
		return (directory || !each.directoryOnly) && each.path.MatchString(name)
	})
}
