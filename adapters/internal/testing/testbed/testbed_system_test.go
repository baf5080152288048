//go:build system

package testbed_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestAnIsolatedTestSeesOnlyItself(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	if os.Getppid() != 1 {
		t.Errorf("the parent is process %d, not the namespace's first", os.Getppid())
	}
	links, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range links {
		if up := link.Flags&net.FlagUp != 0; up != (link.Name == "lo") {
			t.Errorf("link %s: up is %t", link.Name, up)
		}
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), "ray_bootstrap_config.yaml")); err != nil {
		t.Error(err)
	}
}
