package api_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/archive"

	// The other module is built offline, so building this test must download all that it needs.
	_ "github.com/tidelog/tidelog/adapters/jetstream"
	_ "github.com/tidelog/tidelog/adapters/providertest"
	_ "github.com/tidelog/tidelog/adapters/ray"
	_ "github.com/tidelog/tidelog/adapters/ssh"
	_ "github.com/tidelog/tidelog/projections"
)

const module = "github.com/tidelog/tidelog"

func TestTheDocumentedUsesWorkFromAnotherModule(t *testing.T) {
	root, err := filepath.Abs("../../../..")
	must(t, err)
	dependOnSources(t, root)

	user := t.TempDir()
	must(t, os.CopyFS(user, os.DirFS("testdata/user")))
	for name, source := range map[string]string{
		"go.mod":        "go.mod",
		"go.sum":        "go.sum",
		"incident.tlog": "cmd/tidelog/testdata/golden/format-1.tlog",
	} {
		data, err := os.ReadFile(filepath.Join(root, source))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(user, name), data, 0o600))
	}
	writeArchive(t, filepath.Join(user, "incident.tlog"), filepath.Join(user, "archive"))
	runGo(t, user, "mod", "edit", "-module=example.com/user", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	runGo(t, user, "test", "-count=1", "-timeout=2m", ".")
}

// writeArchive stands in for a daemon, as the manual promises only the reading of archives.
func writeArchive(t *testing.T, export, location string) {
	t.Helper()
	file, err := archive.OpenFile(t.Context(), export)
	must(t, err)
	defer file.Close()
	writer, err := archive.NewWriter(t.Context(), archive.Options{Location: location, Cluster: "garage"})
	must(t, err)
	must(t, writer.Ship(t.Context(), file))
}

// dependOnSources lists every folder of the module. The cache of test results does not see what a child process
// reads, and would otherwise keep a pass after a promised name has changed.
func dependOnSources(t *testing.T, root string) {
	t.Helper()
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	}))
}

func runGo(t *testing.T, dir string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GOFLAGS=-mod=mod", "GOPROXY=off", "GOWORK=off")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
