// Package sshhosts gives a system test machines to log in to: each is a real sshd with its own network,
// processes, host name, home and /tmp, so that `ray stop` on one cannot see another's Ray.
//
//	if !sshhosts.Isolate(t) {
//		return
//	}
//	network := sshhosts.NewNetwork(t)
//	host := network.Start(t, sshhosts.Options{IP: "172.31.0.11", Name: "worker-1"})
//
// Nothing routes out of the network.
package sshhosts

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	// Gateway is the test's own address on the network, which is 172.31.0.0/16 like EC2's default VPC.
	Gateway = "172.31.0.1"
	// User is the account on every host.
	User = "root"
	// Home is the account's home, as a host sees it.
	Home = "/run/host/home"

	bridge = "hosts"
)

// Isolate is [testbed.Isolate] for a test that needs hosts.
func Isolate(t *testing.T) bool {
	t.Helper()
	// sshd is in an sbin, which not every PATH has.
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	testbed.Need(t, "ssh", "sshd", "ssh-keygen", "rsync", "nsenter", "mount", "bash", "ps")
	return testbed.Isolate(t)
}

// Network is a bridge that joins the test to its hosts.
type Network struct {
	// Key is the path of the private key that every host accepts. The public one adds ".pub".
	Key string

	links int
}

// NewNetwork makes the network of an isolated test. From then on, ssh reads the config in the test's own HOME.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	if _, err := net.InterfaceByName(bridge); err == nil || os.Getppid() != 1 {
		t.Fatal("call sshhosts.Isolate first, and make only one network")
	}
	dir := t.TempDir()
	n := &Network{Key: filepath.Join(dir, "key")}
	makeKey(t, n.Key)
	run(t, "ip", "link", "add", bridge, "address", "02:00:00:00:00:01", "type", "bridge")
	run(t, "ip", "address", "add", Gateway+"/16", "dev", bridge)
	run(t, "ip", "link", "set", bridge, "up")

	self, err := os.Hostname()
	must(t, err)
	n.Name(t, self, Gateway)
	write(t, filepath.Join(dir, "passwd"), passwd(t, os.Getenv("HOME")), 0o644)
	run(t, "mount", "--bind", filepath.Join(dir, "passwd"), "/etc/passwd")
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", "/etc/passwd").Run() })
	return n
}

// Name makes a name resolve, for the test and on all hosts. No host need have the address.
func (n *Network) Name(t testing.TB, name, ip string) {
	t.Helper()
	testbed.Resolve(t, name, ip)
}

// passwd returns the machine's accounts with another home for User, as OpenSSH ignores $HOME.
func passwd(t testing.TB, home string) string {
	t.Helper()
	accounts, err := os.ReadFile("/etc/passwd")
	must(t, err)
	root := regexp.MustCompile(`(?m)^root:.*$`)
	return root.ReplaceAllLiteralString(string(accounts), "root:x:0:0:root:"+home+":/bin/bash")
}

func makeKey(t testing.TB, path string) {
	t.Helper()
	run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v: %s", program, args, err, output)
	}
}

func write(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), mode))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
