//go:build system

package pods

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestExcludesMeanWhatTheyDoToRsync(t *testing.T) {
	testbed.Need(t, "rsync")
	source := tree(t)
	for _, pattern := range []string{
		"top.txt", "/top.txt", "deep/top.txt", "/deep", "build", "build/", "*.py?", "*.py[!c]", "[[:alpha:]].tmp", "**/.git", "**/.git/**",
		"src/*", "src/*/top.txt", "src/**.txt", "/*/top.txt", "src/***", `it's \[1\].*`, "it's [1].txt", "[", "!a.py", "*/",
	} {
		copied := t.TempDir()
		if output, err := exec.Command("rsync", "-a", "--exclude", pattern, "--filter", "dir-merge,- .gitignore", source+"/", copied).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		got := packed(t, setup.Transfer{Source: source, Directory: true, Exclude: []string{pattern}, IgnoreFiles: []string{".gitignore"}})
		if want := packed(t, setup.Transfer{Source: copied, Directory: true}); !slices.Equal(got, want) {
			t.Errorf("without %q:\n  got %q\nrsync %q", pattern, got, want)
		}
	}
}
