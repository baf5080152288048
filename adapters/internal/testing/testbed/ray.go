package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/events"
)

// HeadOptions describe a Ray head. The zero value is a head with no CPUs at 127.0.0.1:6379.
type HeadOptions struct {
	IP   string
	Port int
	CPUs int
	// Monitor leaves Ray's own autoscaler on.
	Monitor bool
	// JobServer starts the dashboard, which [Head.Submit] needs.
	JobServer bool
	// Args are added to `ray start`. Env is added to the environment of the head and of its drivers.
	Args, Env []string
}

// Head is a running Ray head. KillGroup ends it.
type Head struct {
	*Process
	// Address is the GCS's host and port.
	Address string
	env     []string
}

var rayVersion = sync.OnceValues(func() ([]byte, error) { return exec.Command("ray", "--version").Output() })

// RayVersion is that of the ray on PATH.
func RayVersion(t testing.TB) events.RayVersion {
	t.Helper()
	line, err := rayVersion()
	must(t, err)
	_, version, _ := strings.Cut(strings.TrimSpace(string(line)), "version ")
	return events.RayVersion(version)
}

// RayAtLeast reports whether the ray on PATH is this release or a later one.
func RayAtLeast(t testing.TB, release events.RayVersion) bool {
	t.Helper()
	return !RayVersion(t).Before(release)
}

// StartHead starts a small, unmodified Ray head and waits until it is ready. The test must be isolated.
func StartHead(t testing.TB, options HeadOptions) *Head {
	t.Helper()
	Need(t, "ray")
	if !isolated() {
		t.Fatal("call testbed.Isolate before starting Ray")
	}
	ip, port := cmp.Or(options.IP, "127.0.0.1"), strconv.Itoa(cmp.Or(options.Port, 6379))
	head := &Head{Address: ip + ":" + port, env: slices.Clone(options.Env)}
	if ip == "127.0.0.1" {
		// Ray otherwise replaces this address with one that other machines can reach.
		head.env = append(head.env, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0")
	}
	args := []string{
		"--head", "--node-ip-address=" + ip, "--port=" + port,
		"--num-cpus=" + strconv.Itoa(options.CPUs), "--include-dashboard=" + strconv.FormatBool(options.JobServer),
	}
	if !options.Monitor {
		args = append(args, "--no-monitor")
	}
	head.Process = head.startNode(t, append(args, options.Args...))
	return head
}

// StartWorker joins a worker that no provider knows. The arguments are added to `ray start`.
func (h *Head) StartWorker(t testing.TB, args ...string) *Process {
	t.Helper()
	// Ray leaves this spelling of loopback alone, and starts a worker only with the variable set.
	joiner := &Head{
		Address: strings.Replace(h.Address, "127.0.0.1:", "LOCALHOST:", 1),
		env:     slices.Concat(h.env, []string{"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1"}),
	}
	if RayAtLeast(t, "2.52") {
		args = append([]string{"--include-log-monitor=false"}, args...)
	}
	worker := joiner.startNode(t, append([]string{"--address=" + joiner.Address}, args...))
	if !RayAtLeast(t, "2.54") {
		// Drivers go to the node whose address this file has, and each node on the machine overwrites it.
		ip, _, _ := strings.Cut(h.Address, ":")
		file := filepath.Join(os.Getenv("RAY_TMPDIR"), "ray", "session_latest", "node_ip_address.json")
		must(t, os.WriteFile(file, []byte(`{"node_ip_address": "`+ip+`"}`), 0o600))
	}
	return worker
}

// startNode tries three times, because on a loaded machine a raylet gives up on its agents.
func (h *Head) startNode(t testing.TB, args []string) *Process {
	t.Helper()
	args = append([]string{"start", "--block", "--disable-usage-stats", "--object-store-memory=80000000",
		"--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"}, args...)
	for range 3 {
		node := Start(t, h.Command("ray", args...))
		Wait(t, "Ray to start", func() bool {
			return node.Exited() || strings.Contains(node.Output(), "Ray runtime started")
		})
		if !node.Exited() {
			return node
		}
	}
	t.Fatal("Ray did not start in three attempts")
	return nil
}

// Command prepares a program with the head's environment, and with RAY_ADDRESS naming the head.
func (h *Head) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = slices.Concat(os.Environ(), []string{"PYTHONUNBUFFERED=1", "RAY_ADDRESS=" + h.Address}, h.env)
	return command
}

// StartDriver runs Python in the background, with ray imported and connected.
func (h *Head) StartDriver(t testing.TB, script string) *Process {
	t.Helper()
	return Start(t, h.Python(t, "import ray\nray.init()\n"+script))
}

// Python prepares a script for the interpreter that has Ray.
func (h *Head) Python(t testing.TB, script string) *exec.Cmd {
	t.Helper()
	return h.Command(Python(t), "-c", script)
}

// Run runs a driver to its end and returns its output. The test fails if the driver does.
func (h *Head) Run(t testing.TB, script string) string {
	t.Helper()
	return succeed(t, h.StartDriver(t, script))
}

// Status returns the output of `ray status -v`.
func (h *Head) Status(t testing.TB) string {
	t.Helper()
	return succeed(t, Start(t, h.Command("ray", "status", "-v")))
}

func succeed(t testing.TB, p *Process) string {
	t.Helper()
	if status := p.Wait(t); status != 0 {
		t.Fatalf("%s exited with status %d", p.command.Path, status)
	}
	return p.Output()
}

// Python finds the interpreter that has Ray, which is the one beside the ray command.
func Python(t testing.TB) string {
	t.Helper()
	ray, err := exec.LookPath("ray")
	must(t, err)
	ray, err = filepath.EvalSymlinks(ray)
	must(t, err)
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(ray), "python3")); err == nil {
		return beside
	}
	return "python3"
}
