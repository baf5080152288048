package testbed

import (
	"bytes"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

const isolatedVariable = "TIDELOG_TEST_ISOLATED"

// The shell stays as process 1, where it reaps orphans. Its exit ends every process in the namespace.
const initScript = `ip link set lo up && "$@"; exit $?`

// Isolate runs the calling test again in network, PID and mount namespaces of its own, with only
// loopback up and a scratch HOME. It returns true in that copy. In the original it returns false once
// the copy has ended, having taken over its result, and the test must then return.
//
// Whatever the copy starts ends with it. Call Isolate before anything that has an effect.
func Isolate(t *testing.T) bool {
	t.Helper()
	if isolated() {
		return true
	}
	NeedLinux(t)
	needRoot(t)
	Need(t, "unshare", "ip")
	unshare := []string{"--net", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc"}
	if output, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		Lacks(t, "the right to make namespaces: "+strings.TrimSpace(string(output)))
	}
	self, err := os.Executable()
	must(t, err)
	args := append(unshare, "sh", "-c", initScript, "sh", self, "-test.v", "-test.run="+runPattern(t.Name()))
	if deadline, set := t.Deadline(); set {
		// The copy times out first, so that its stacks are the ones shown.
		args = append(args, "-test.timeout="+(time.Until(deadline)*19/20).String())
	}
	var output bytes.Buffer
	command := exec.Command("unshare", args...)
	command.Env = isolatedEnvironment(t)
	command.Stdout = io.MultiWriter(&output, t.Output())
	command.Stderr = command.Stdout
	command.SysProcAttr = dieWithParent()
	// The kernel sends the parent-death signal when the parent's thread ends, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	switch err := command.Run(); {
	case err != nil:
		t.Fatalf("the isolated test failed: %v", err)
	case strings.Contains(output.String(), "--- SKIP: "+t.Name()+" ("):
		t.Skip("the isolated test was skipped")
	case !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ("):
		t.Fatal("the isolated test did not run")
	}
	return false
}

func isolated() bool { return os.Getenv(isolatedVariable) != "" }

// runPattern selects the named test, and those of its subtests that -run selects.
func runPattern(name string) string {
	parts := strings.Split(name, "/")
	for i := range parts {
		parts[i] = "^" + regexp.QuoteMeta(parts[i]) + "$"
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(parts) {
		parts = append(parts, asked[len(parts):]...)
	}
	return strings.Join(parts, "/")
}

func isolatedEnvironment(t *testing.T) []string {
	t.Helper()
	// Ray's socket paths must stay under 108 bytes, which t.TempDir does not allow.
	scratch, err := os.MkdirTemp("/tmp", "tl")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	must(t, os.Chmod(scratch, 0o755))
	home := filepath.Join(scratch, "home")
	must(t, os.Mkdir(home, 0o700))
	// Without this file Ray asks the clouds' metadata addresses where it runs.
	must(t, os.WriteFile(filepath.Join(home, "ray_bootstrap_config.yaml"), []byte("{}\n"), 0o600))

	var environment []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		if !strings.HasPrefix(name, "RAY_") && !strings.HasPrefix(name, "XDG_") && !strings.HasSuffix(name, "_PROXY") {
			environment = append(environment, entry)
		}
	}
	// Go finds its caches through HOME.
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		environment = append(environment, name+"="+GoEnv(t, name))
	}
	// Ray lowers its workers' priority by default, and on a loaded machine they then starve.
	environment = append(environment, "RAY_worker_niceness=0")
	return append(environment, isolatedVariable+"=1", "HOME="+home, "TMPDIR="+scratch, "RAY_TMPDIR="+scratch,
		"RAY_USAGE_STATS_ENABLED=0", "AWS_EC2_METADATA_DISABLED=true")
}

// GoEnv returns a setting of the go command.
func GoEnv(t testing.TB, name string) string {
	t.Helper()
	value, err := exec.Command("go", "env", name).Output()
	must(t, err)
	return strings.TrimSpace(string(value))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
