//go:build system

package python_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const shedConfig = `
cluster_name: %s
provider:
  type: external
  module: shed.%s
  root: %s
  api_key: key-of-the-shed
  tidelog: {vanish_timeout_s: 3}
  %s
max_workers: 4
idle_timeout_minutes: 0.05
head_node_type: head
available_node_types:
  head: {resources: {}, node_config: {}, max_workers: 0}
  small: {resources: {CPU: 1}, node_config: {size: 1}, min_workers: 0, max_workers: 4}
  large: {resources: {CPU: 2}, node_config: {size: 2}, min_workers: 0, max_workers: 4}
`

// A shed is the cloud of testdata/shed.py.
type shed struct {
	*testing.T
	root string
}

func newShed(t *testing.T) *shed {
	modules, err := filepath.Abs("testdata")
	check(t, err)
	t.Setenv("PYTHONPATH", modules)
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	return &shed{t, t.TempDir()}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *shed) path(name string) string { return filepath.Join(s.root, name) }

func (s *shed) write(name, text string) string {
	check(s, os.WriteFile(s.path(name+".new"), []byte(text), 0o600))
	check(s, os.Rename(s.path(name+".new"), s.path(name)))
	return s.path(name)
}

func (s *shed) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

func (s *shed) config(cluster, class, more string) string {
	return fmt.Sprintf(shedConfig, cluster, class, s.root, more)
}

func (s *shed) parse(text string) *clusteryaml.Config {
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{})
	check(s, err)
	return config
}

// provider returns a provider, and the function that ends it as the end of a daemon does.
func (s *shed) provider(config *clusteryaml.Config, patience time.Duration) (*python.Provider, context.CancelFunc) {
	ctx, end := context.WithCancel(s.Context())
	provider, err := python.New(ctx, python.Options{
		Config: func() *clusteryaml.Config { return config }, DataDir: s.path("data-" + config.Policy.Cluster),
		Patience: patience,
	})
	check(s, err)
	return provider, end
}

// fault has a place of the provider hang or raise, until it is mended.
func (s *shed) fault(place, what string) (mend func()) {
	path := s.write("fault-"+place, what)
	return func() { check(s, os.Remove(path)) }
}

func (s *shed) count(call string) int { return strings.Count("\n"+s.read("calls"), "\n"+call) }

func (s *shed) awaitCalls(call string, count int) {
	s.Helper()
	testbed.Wait(s, fmt.Sprintf("%d calls of %q", count, call), func() bool { return s.count(call) >= count })
}

func (s *shed) expectCalls(call string, want int) {
	s.Helper()
	if got := s.count(call); got != want {
		s.Errorf("%d calls of %q, want %d:\n%s", got, call, want, s.read("calls"))
	}
}

func (s *shed) child() int {
	pid, err := strconv.Atoi(s.read("pid"))
	check(s, err)
	return pid
}

func launchOf(nodeType string, count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: nodeType, Count: count}
}

func mustHave(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
