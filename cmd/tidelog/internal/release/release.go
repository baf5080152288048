// Package release names a build of tidelog. Every name is a version in the normal form of PEP 440, so the program,
// its archive and its wheel share it.
package release

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"strings"
	"time"
)

// number is the release that this source is, or with .dev0 the one that it leads to. To release, drop the .dev0 and
// give that commit the tag that Tag returns. The commit after it sets the next number.
const number = "0.2.0.dev0"

// stamp is set through the linker by builds that have asked git themselves, or were given a version.
var stamp string

// Commit is what git says about the source of a build. It is zero where git was not asked.
type Commit struct {
	Hash string
	Time time.Time
	// Tagged is whether the commit has the tag that Tag returns.
	Tagged bool
	// Dirty is whether the files differ from the commit.
	Dirty bool
}

// Tag returns the git tag that marks this source as a release.
func Tag() string { return tagOf(number) }

// Go's tools see only tags that are semantic versions, which write 1.2.0rc1 as v1.2.0-rc.1.
func tagOf(version string) string { return "v" + strings.Replace(version, "rc", "-rc.", 1) }

// Version returns the version of a build from this commit. Builds of one number sort by their commits' times.
func (c Commit) Version() string {
	if c.Hash == "" || c.Tagged && !c.Dirty {
		return number
	}
	version := fmt.Sprintf("%s+%s.g%.7s", number, c.Time.UTC().Format("20060102150405"), c.Hash)
	if c.Dirty {
		version += ".dirty"
	}
	return version
}

// Current returns the version of the running program.
func Current() string {
	if stamp != "" {
		return stamp
	}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return number
	}
	return commitOf(build).Version()
}

func commitOf(build *debug.BuildInfo) Commit {
	commit := Commit{Tagged: build.Main.Version == Tag()}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			commit.Hash = setting.Value
		case "vcs.time":
			commit.Time, _ = time.Parse(time.RFC3339, setting.Value)
		case "vcs.modified":
			commit.Dirty = setting.Value == "true"
		}
	}
	return commit
}

// Parse returns the version that a person or a tag names. It refuses one that pip would spell in another way.
func Parse(text string) (string, error) {
	const (
		whole  = `(0|[1-9]\d*)`
		public = whole + `\.` + whole + `\.` + whole +
			`((a|b|rc)` + whole + `)?(\.post` + whole + `)?(\.dev` + whole + `)?`
		label = `(` + whole + `|\d*[a-z][a-z\d]*)`
		local = `(\+` + label + `(\.` + label + `)*)?`
	)
	version := strings.Replace(strings.TrimPrefix(text, "v"), "-rc.", "rc", 1)
	if !regexp.MustCompile(`^` + public + local + `$`).MatchString(version) {
		return "", fmt.Errorf("%q is not a version that a wheel can have: "+
			"write one like 1.2.0, 1.2.0rc1, 1.2.0.dev3 or 1.2.0+ours.1", text)
	}
	return version, nil
}
