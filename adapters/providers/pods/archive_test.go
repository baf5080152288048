package pods

import (
	"archive/tar"
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

// tree writes files that are awkward to exclude, and returns their directory.
func tree(t *testing.T) string {
	dir := t.TempDir()
	files := map[string]string{"src/.gitignore": "# comment\r\n/top.txt\r\n\r\n*.tmp\n"}
	for name := range strings.SplitSeq("a.py|a.pyc|b.tmp|top.txt|build|it's [1].txt|.git/HEAD|src/top.txt|src/c.tmp|src/build/o|src/deep/top.txt|src/deep/.git/HEAD", "|") {
		files[name] = name
	}
	for name, text := range files {
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("a.py", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func packed(t *testing.T, transfer setup.Transfer) []string {
	var archive bytes.Buffer
	if err := pack(&archive, transfer); err != nil {
		t.Fatal(err)
	}
	var names []string
	reader := tar.NewReader(&archive)
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		names = append(names, path.Clean(header.Name))
	}
	slices.Sort(names)
	return names
}

func TestPackLeavesOutWhatIsExcluded(t *testing.T) {
	got := packed(t, setup.Transfer{Source: tree(t), Directory: true, Exclude: []string{"**/.git", "*.py[co]", "build/"}, IgnoreFiles: []string{".gitignore"}})
	want := "a.py|b.tmp|build|it's [1].txt|link|src|src/.gitignore|src/deep|src/deep/top.txt|top.txt"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestPackGivesAFileItsTargetsName(t *testing.T) {
	if got := packed(t, setup.Transfer{Source: filepath.Join(tree(t), "link"), Target: "/etc/renamed"}); !slices.Equal(got, []string{"renamed"}) {
		t.Errorf("got %q", got)
	}
}
