package kubetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// TidelogImage is the name that the example manifests give tidelog's image.
const TidelogImage = "registry.example.com/tidelog:latest"

// Image lays out the programs as the Dockerfile does, and returns the image's environment.
func Image(t testing.TB) map[string][]string {
	t.Helper()
	bin, entry := t.TempDir(), filepath.Join(testbed.Root(t), "scripts", "tidelog-entry")
	for name, target := range map[string]string{"tidelog": testbed.Binary(t), "tidelog-entry": entry, "ray": entry} {
		must(t, os.Symlink(target, filepath.Join(bin, name)))
	}
	return map[string][]string{TidelogImage: {"PATH=" + bin + ":/usr/bin:/bin", "XDG_STATE_HOME=/var/lib"}}
}

// Example returns a file of examples/kubernetes.
func Example(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testbed.Root(t), "examples", "kubernetes", name))
	must(t, err)
	return string(text)
}
