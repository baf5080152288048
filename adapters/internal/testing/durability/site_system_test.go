//go:build system

package durability

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const siteConfig = `
cluster_name: site
provider: {type: process, tidelog: {%s}}
available_node_types:
  worker: {node_config: {}, resources: {CPU: 1}, min_workers: %d, max_workers: 4}
`

// site is a Ray cluster in which nothing happens unless the test does it.
type site struct {
	*testing.T
	gcs       *fakegcs.Server
	home, dir string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, gcs: fakegcs.Start(t), home: t.TempDir()}
	s.dir = s.path("data")
	s.gcs.SetNode(fakegcs.Node{Head: true})
	// A test's directory may itself be on a container's storage.
	s.configure("ephemeral_log: true", 0)
	must(t, os.WriteFile(s.path("ray"), fmt.Appendf(nil, standIn, s.path("starts")), 0o700))
	t.Setenv("PATH", s.home+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TIDELOG_BIN", testbed.Binary(t))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.home, name) }

func (s *site) configure(settings string, workers int) {
	must(s, os.WriteFile(s.path("cluster.yaml"), fmt.Appendf(nil, siteConfig, settings, workers), 0o600))
}

func (s *site) runArgs(flags ...string) []string {
	return append([]string{"run", s.path("cluster.yaml"), "--data-dir", s.dir, "--ray-address", s.gcs.Address}, flags...)
}

func (s *site) start(flags ...string) *testbed.Process {
	s.Helper()
	daemon := testbed.Start(s, exec.Command(testbed.Binary(s), s.runArgs(flags...)...))
	daemon.WaitFor(s, `"message":"ready"`)
	s.await("head", "status")
	return daemon
}

// detach returns the daemon's pid.
func (s *site) detach(flags ...string) int {
	s.Helper()
	var started struct{ PID int }
	testbed.Query(s, &started, s.runArgs(append(flags, "--detach")...)...)
	dir := s.dir
	s.Cleanup(func() { _ = exec.Command(os.Getenv("TIDELOG_BIN"), "stop", "--from", dir).Run() })
	return started.PID
}

func (s *site) try(args ...string) (string, error) {
	return testbed.Try(s, append(args, "--from", s.dir)...)
}

// says runs a command that must succeed, and print the text.
func (s *site) says(text string, args ...string) {
	s.Helper()
	if output, err := s.try(args...); err != nil || !strings.Contains(output, text) {
		s.Fatalf("%v gave %v, and not %q in:\n%s", args, err, text, output)
	}
}

// refuses runs a command that must fail, and print the text.
func (s *site) refuses(text string, args ...string) {
	s.Helper()
	if output, err := s.try(args...); err == nil || !strings.Contains(output+err.Error(), text) {
		s.Fatalf("%v gave %v, and not a failure with %q:\n%s", args, err, text, output)
	}
}

func (s *site) await(text string, args ...string) {
	s.Helper()
	testbed.Wait(s, fmt.Sprint(args, " to say ", text), func() bool {
		output, err := s.try(args...)
		return strings.Contains(fmt.Sprint(output, err), text)
	})
}

func (s *site) awaitHealth() {
	s.Helper()
	testbed.Wait(s, "status --check to pass", func() bool {
		_, err := s.try("status", "--check")
		return err == nil
	})
}

// busyWorkers raises the minimum, and has each worker join with a task and one of the addresses.
func (s *site) busyWorkers(addresses ...string) (names []string) {
	s.Helper()
	s.configure("ephemeral_log: true", len(addresses))
	var lines []string
	testbed.Wait(s, "the workers to start", func() bool {
		starts, _ := os.ReadFile(s.path("starts"))
		lines = strings.Split(string(starts), "\n")
		return len(lines) > len(addresses)
	})
	for i, address := range addresses {
		names = append(names, strings.Fields(lines[i])[0])
		cpu := map[string]float64{"CPU": 1}
		s.gcs.SetNode(fakegcs.Node{InstanceID: names[i], Type: "worker", IP: address, Total: cpu, InUse: cpu})
		s.await("is kept: busy", "why", names[i])
	}
	return names
}

// fillLog logs enough for a checkpoint, so that the stream can be trimmed.
func (s *site) fillLog() {
	s.Helper()
	round := 0
	testbed.Wait(s, "a checkpoint", func() bool {
		for range 10 {
			round++
			for i := range 500 {
				s.gcs.SetNode(fakegcs.Node{
					ID: fmt.Sprintf("%056x", i+1), IP: fmt.Sprint("10.0.", i/250, ".", i%250+1),
					Total: map[string]float64{"CPU": 8}, InUse: map[string]float64{"CPU": float64(1 + round%8)},
				})
			}
			_, _ = s.try("resume")
		}
		output, _ := s.try("log", "--kind", "checkpoint")
		return output != ""
	})
}

func (s *site) rayStatusError() string {
	text, _ := s.gcs.Get("", "__autoscaling_error")
	return text
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// eachAlone runs the cases at once, each in namespaces of its own.
func eachAlone(t *testing.T, cases map[string]func(*site)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			if os.Getenv("TIDELOG_TEST_ISOLATED") == "" {
				t.Parallel()
			}
			if testbed.Isolate(t) {
				run(newSite(t))
			}
		})
	}
}
