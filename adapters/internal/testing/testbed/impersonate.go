package testbed

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const loopback = "127.0.0.1"

// hostsFile is the file that is mounted over /etc/hosts, if there is one.
var hostsFile struct {
	sync.Mutex
	path string
}

// Impersonate answers HTTPS requests for the names with the handler, so that a cloud's own client can run unchanged.
// It returns the environment that makes clients trust it. An isolated test can have one such server at a time.
func Impersonate(t testing.TB, handler http.Handler, names ...string) (env []string) {
	t.Helper()
	needIsolation(t)
	for _, name := range names {
		Resolve(t, name, loopback)
	}
	public, private := selfSigned(t, names...)
	certificate, err := tls.LoadX509KeyPair(public, private)
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	listener, err := tls.Listen("tcp", net.JoinHostPort(loopback, "443"), config)
	must(t, err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		// Close misses a listener that Serve has yet to take.
		_ = listener.Close()
	})
	return []string{"REQUESTS_CA_BUNDLE=" + public, "HTTPLIB2_CA_CERTS=" + public, "SSL_CERT_FILE=" + public}
}

// Resolve makes a name resolve in an isolated test. From the first call on, only localhost and such names do.
func Resolve(t testing.TB, name, ip string) {
	t.Helper()
	needIsolation(t)
	hostsFile.Lock()
	defer hostsFile.Unlock()
	if hostsFile.path == "" {
		mountHostsFile(t)
	}
	file, err := os.OpenFile(hostsFile.path, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = fmt.Fprintln(file, ip, name)
	must(t, err)
}

func mountHostsFile(t testing.TB) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	must(t, os.WriteFile(path, []byte(loopback+" localhost\n"), 0o644))
	output, err := exec.Command("mount", "--bind", path, "/etc/hosts").CombinedOutput()
	if err != nil {
		t.Fatalf("mounting a hosts file: %v: %s", err, output)
	}
	hostsFile.path = path
	t.Cleanup(func() {
		hostsFile.Lock()
		defer hostsFile.Unlock()
		_ = exec.Command("umount", "--lazy", "/etc/hosts").Run()
		hostsFile.path = ""
	})
}

func needIsolation(t testing.TB) {
	t.Helper()
	if !isolated() || os.Getppid() != 1 {
		t.Fatal("call testbed.Isolate first: this would change how the whole machine resolves names")
	}
}
