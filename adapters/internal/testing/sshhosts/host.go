package sshhosts

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// Options describe a host.
type Options struct {
	// IP lies in 172.31.0.0/16.
	IP string
	// Name is its host name, which resolves everywhere. It defaults to "ip-172-31-0-11" and the like.
	Name string
	// Env holds NAME=value entries that its .bashrc exports.
	Env []string
	// Share lists the test's paths that the host must see. All outside /tmp and /run are seen anyway.
	Share []string
	// Podman lets it run containers, with no images but those that the test makes.
	Podman bool
}

// Host is a running machine. Its interactive shells have the test's PATH.
type Host struct {
	IP, Name string

	network *Network
	dir     string
	share   []string
	podman  bool
	link    string
	init    *testbed.Process
}

// bootScript takes the host's folder, its name, sshd, and the entries of /tmp to keep in sight.
const bootScript = `set -e
dir=$1 name=$2 sshd=$3; shift 3
mount -t tmpfs tmpfs /run
mkdir /run/sshd /run/host /run/outside
mount --bind "$dir" /run/host
mount --rbind /tmp /run/outside
mount --bind /run/host/passwd /etc/passwd
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /var/log
touch /var/log/lastlog # or sshd complains on each terminal, in the output that Ray parses
for entry; do ln -sfn "/run/outside/$entry" "/tmp/$entry"; done
echo "$name" > /proc/sys/kernel/hostname
ip link set lo up
`

// serveScript ends the boot. The shell stays as process 1, where it reaps Ray's orphans.
const serveScript = `cd /
"$sshd" -D -e -f /dev/null -h /run/host/host_key -o AuthorizedKeysFile=/run/host/authorized_keys -o StrictModes=no \
	-o UsePAM=no -o PidFile=none -o PasswordAuthentication=no -o MaxStartups=100 -o PrintMotd=no -o PrintLastLog=no &
wait`

// Start boots a host and returns once it takes connections.
func (n *Network) Start(t testing.TB, options Options) *Host {
	t.Helper()
	h := &Host{IP: options.IP, network: n, dir: t.TempDir(), podman: options.Podman}
	h.Name = cmp.Or(options.Name, "ip-"+strings.ReplaceAll(h.IP, ".", "-"))
	n.Name(t, h.Name, h.IP)
	for _, path := range append(filepath.SplitList(os.Getenv("PATH")), options.Share...) {
		if rest, hidden := strings.CutPrefix(path, "/tmp/"); hidden {
			entry, _, _ := strings.Cut(rest, "/")
			h.share = append(h.share, entry)
		}
	}
	public, err := os.ReadFile(n.Key + ".pub")
	must(t, err)
	write(t, filepath.Join(h.dir, "authorized_keys"), string(public), 0o600)
	write(t, filepath.Join(h.dir, "passwd"), passwd(t, Home), 0o644)
	write(t, h.HomeFile(".bashrc"), bashrc(options.Env), 0o644)
	// Without this file Ray asks the clouds' metadata addresses where it runs.
	write(t, h.HomeFile("ray_bootstrap_config.yaml"), "{}\n", 0o600)
	if h.podman {
		h.configurePodman(t)
	}
	h.NewHostKey(t)
	h.Boot(t)
	return h
}

// bashrc returns early from a shell that is not interactive, as Debian's and Ubuntu's do.
func bashrc(env []string) string {
	text := "export RAY_USAGE_STATS_ENABLED=0 AWS_EC2_METADATA_DISABLED=true\n"
	// All hosts share the test's Python, so pip must never install into that.
	text += "export PIP_REQUIRE_VIRTUALENV=1 PIP_NO_INDEX=1\n"
	for _, entry := range env {
		text += "export " + setup.Quote(entry) + "\n"
	}
	text += "case $- in *i*) ;; *) return;; esac\n"
	return text + "export PATH=/run/host/bin:" + setup.Quote(os.Getenv("PATH")) + "\n"
}

// Boot starts the host again after PowerCut. It keeps its home and its host key, and has an empty /tmp.
func (h *Host) Boot(t testing.TB) {
	t.Helper()
	sshd, err := exec.LookPath("sshd")
	must(t, err)
	script := bootScript
	if h.podman {
		script += podmanBoot
	}
	args := []string{
		"--net", "--pid", "--uts", "--mount", "--fork", "--mount-proc", "--kill-child",
		"sh", "-c", script + serveScript, "sh", h.dir, h.Name, sshd,
	}
	h.init = testbed.Start(t, exec.Command("unshare", append(args, h.share...)...))
	h.init.WaitFor(t, "Server listening")

	h.network.links++
	h.link = "host" + strconv.Itoa(h.network.links)
	pid, ip := strconv.Itoa(h.init.PID()), net.ParseIP(h.IP).To4()
	// A fixed hardware address keeps the other hosts' ARP caches valid across a reboot.
	hardware := net.HardwareAddr(append([]byte{2, 0}, ip...)).String()
	run(t, "ip", "link", "add", h.link, "type", "veth", "peer", "name", "eth0", "address", hardware, "netns", pid)
	run(t, "nsenter", "--target", pid, "--net",
		"sh", "-c", `ip address add "$0/16" dev eth0 && ip link set eth0 up`, h.IP)
	run(t, "ip", "link", "set", h.link, "up")
	h.Reconnect(t)
}

// PowerCut ends all of the host's processes at once.
func (h *Host) PowerCut(t testing.TB) {
	t.Helper()
	run(t, "ip", "link", "delete", h.link)
	h.init.KillGroup()
}

// Disconnect takes the host off the network, and leaves its processes running.
func (h *Host) Disconnect(t testing.TB) {
	t.Helper()
	run(t, "ip", "link", "set", h.link, "nomaster")
}

// Reconnect undoes Disconnect.
func (h *Host) Reconnect(t testing.TB) {
	t.Helper()
	run(t, "ip", "link", "set", h.link, "master", bridge)
	testbed.Wait(t, h.Name+" to take connections", func() bool {
		connection, err := net.Dial("tcp", net.JoinHostPort(h.IP, "22"))
		return err == nil && connection.Close() == nil
	})
}

// NewHostKey gives the host another identity from its next Boot on.
func (h *Host) NewHostKey(t testing.TB) {
	t.Helper()
	key := filepath.Join(h.dir, "host_key")
	must(t, os.RemoveAll(key))
	makeKey(t, key)
}

// HomeFile returns the path by which the test reaches a file in the host's home.
func (h *Host) HomeFile(name string) string { return filepath.Join(h.dir, "home", name) }

// File returns the path by which the test reaches any file of the running host.
func (h *Host) File(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.init.PID(), path) }

// Install copies one of the test's programs to the front of the host's PATH.
func (h *Host) Install(t testing.TB, name, path string) {
	t.Helper()
	program, err := os.ReadFile(path)
	must(t, err)
	write(t, filepath.Join(h.dir, "bin", name), string(program), 0o755)
}

// AddVirtualEnvironment puts a Python environment of the host's own at the front of its PATH. It sees the test's
// packages, such as Ray, and its pip changes none of them.
func (h *Host) AddVirtualEnvironment(t testing.TB) {
	t.Helper()
	h.Run(t, "python3 -m venv --system-site-packages /run/host")
}

// Command prepares a bash script that runs on the host, whether or not it is connected.
func (h *Host) Command(script string) *exec.Cmd {
	pid := strconv.Itoa(h.init.PID())
	command := exec.Command("nsenter", "--target", pid, "--net", "--mount", "--uts",
		"--pid=/proc/"+pid+"/ns/pid_for_children",
		"bash", "-c", "cd; . ./.bashrc; "+script)
	command.Env = []string{"HOME=" + Home, "PATH=/run/host/bin:" + os.Getenv("PATH")}
	return command
}

// Run runs a bash script on the host and returns what it printed. The test fails if the script does.
func (h *Host) Run(t testing.TB, script string) string {
	t.Helper()
	output, err := h.Command(script).CombinedOutput()
	if err != nil {
		t.Fatalf("on %s, %s: %v\n%s", h.Name, script, err, output)
	}
	return string(output)
}

// PIDs returns the ids, as the host counts them, of its live processes of that name, such as "raylet".
func (h *Host) PIDs(t testing.TB, name string) []string {
	t.Helper()
	var pids []string
	for line := range strings.Lines(h.Run(t, "ps -A -o pid= -o stat= -o comm=")) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == name && fields[1][0] != 'Z' {
			pids = append(pids, fields[0])
		}
	}
	return pids
}

// Log is what sshd has logged since Boot.
func (h *Host) Log() string { return h.init.Output() }

// Logins counts the logins that sshd has accepted since Boot.
func (h *Host) Logins() int { return strings.Count(h.Log(), "Accepted publickey") }
