package release

import (
	"runtime/debug"
	"testing"
)

func TestABuildIsNamedAfterItsCommit(t *testing.T) {
	const commit = "+20260302010405.g0123456"
	for _, c := range []struct{ name, module, modified, want string }{
		{"with no git", "(devel)", "", number},
		{"with no tag", "v0.0.0-20260302010405-0123456789ab", "false", number + commit},
		{"with edits", "v0.0.0-20260302010405-0123456789ab+dirty", "true", number + commit + ".dirty"},
		{"at its tag", Tag(), "false", number},
		{"at its tag with edits", Tag() + "+dirty", "true", number + commit + ".dirty"},
		{"at another number's tag", "v0.0.1", "false", number + commit},
	} {
		build := &debug.BuildInfo{Main: debug.Module{Version: c.module}}
		if c.modified != "" {
			build.Settings = []debug.BuildSetting{
				{Key: "vcs.revision", Value: "0123456789abcdef"},
				{Key: "vcs.time", Value: "2026-03-02T02:04:05+01:00"},
				{Key: "vcs.modified", Value: c.modified},
			}
		}
		got := commitOf(build).Version()
		parsed, err := Parse(got)
		if got != c.want || parsed != got {
			t.Errorf("%s: got %s, which parses as %q (%v); want %s", c.name, got, parsed, err, c.want)
		}
	}
}

func TestATagNamesItsVersion(t *testing.T) {
	for version, tag := range map[string]string{"1.2.0": "v1.2.0", "1.2.0rc1": "v1.2.0-rc.1"} {
		parsed, err := Parse(tag)
		if tagOf(version) != tag || parsed != version {
			t.Errorf("%s has the tag %s, and %s parses as %q (%v)", version, tagOf(version), tag, parsed, err)
		}
	}
}

func TestOnlyVersionsInNormalFormAreTaken(t *testing.T) {
	for _, text := range []string{"0.0.0", "10.20.30b2", "1.2.0rc1.post2.dev3", "1.2.0+ours.0.01a"} {
		parsed, err := Parse(text)
		if parsed != text {
			t.Errorf("%s parses as %q (%v)", text, parsed, err)
		}
	}
	for _, text := range []string{
		"", "latest", "1.2", "1.02.0", "1.2.0-3-g0123456", "1.2.0+", "1.2.0+Ours", "1.2.0+007", "1.2.0+a/b", "1.2.0\n",
	} {
		_, err := Parse(text)
		if err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
