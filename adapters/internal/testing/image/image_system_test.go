//go:build system

package image

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// As under Kubernetes, nothing is added for an unknown user or a read-only root.
const likeKubernetes = "--net=host --passwd=false --read-only-tmpfs=false --cap-drop ALL"

const ready = `"message":"ready"`

// site is a host that has the image.
type site struct {
	t    *testing.T
	host *sshhosts.Host
}

// build runs the Dockerfile on stand-ins for its two base images, which have this machine's Go and tools.
func build(t *testing.T) *sshhosts.Host {
	root, binary := testbed.Root(t), testbed.Binary(t)
	mounts := map[string]string{
		testbed.GoEnv(t, "GOROOT"): "go:ro", testbed.GoEnv(t, "GOMODCACHE"): "modules:ro",
		testbed.GoEnv(t, "GOCACHE"): "cache", binary: "tidelog:ro",
	}
	share, volumes := []string{root}, ""
	for source, target := range mounts {
		share, volumes = append(share, source), volumes+" -v "+setup.Quote(source+":/machine/"+target)
	}
	host := sshhosts.NewNetwork(t).Start(t, sshhosts.Options{IP: "172.31.0.11", Podman: true, Share: share})

	script := "mkdir -p etc/ssl/certs; touch etc/ssl/certs/ca-certificates.crt; install " +
		setup.Quote(filepath.Join(root, "adapters/internal/testing/image/testdata/go.sh")) + " usr/bin/go"
	if os.Getenv("COMPILE") != "" {
		script += "; touch compile"
	}
	host.Import(t, sshhosts.Image{
		Name: "golang:1.26", Programs: []string{"chmod"}, Script: script,
		Changes: []string{"ENV GOPROXY=off", "ENV GOMODCACHE=/machine/modules", "ENV GOCACHE=/machine/cache"},
	})
	host.Import(t, sshhosts.Image{
		Name: "debian:bookworm-slim", Programs: []string{"useradd", "install"},
		Script: "mkdir -p usr/local/bin; sed -i /^ray:/d etc/passwd",
	})
	host.Run(t, "cd "+setup.Quote(root)+" && ENGINE=podman scripts/image.sh 1.2.0+ours.1"+
		" --pull-never --layers=false --network=host"+volumes+
		" && podman tag tidelog:1.2.0-ours.1 tidelog && cp examples/laptop.yaml /run/cluster.yaml")
	return host
}

// start runs the image's entry point on a cluster file. Ray need not be there for the daemon to keep its log.
func (s site) start(options string, args ...string) *testbed.Process {
	s.t.Cleanup(func() { s.host.Run(s.t, "podman rm --force --ignore --time 0 daemon") })
	return testbed.Start(s.t, s.host.Command(fmt.Sprintf(
		"exec podman run --name daemon -v /run/cluster.yaml:/cluster.yaml:ro %s %s tidelog /cluster.yaml %s",
		likeKubernetes, options, strings.Join(args, " "))))
}

func (s site) expect(script, want string) {
	s.t.Helper()
	output, _ := s.host.Command("podman exec daemon bash -c " + setup.Quote(script)).CombinedOutput()
	if !strings.Contains(string(output), want) {
		s.t.Errorf("%s printed %q, which lacks %q", script, output, want)
	}
}

func (s site) stop(daemon *testbed.Process) {
	s.t.Helper()
	s.host.Run(s.t, "podman stop --time 120 daemon && podman rm daemon")
	if status := daemon.Wait(s.t); status != 0 || !strings.Contains(daemon.Output(), "the nodes stay as they are") {
		s.t.Errorf("the daemon did not stop in good order: status %d", status)
	}
}

func TestTheImage(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	testbed.Need(t, "useradd")
	host := build(t)
	// The first is as fsGroup leaves a volume, and the second as it is without.
	host.Run(t, "install -d -g 5000 -m 2775 /run/volume && install -d -m 755 /run/roots")
	const volume = "--group-add 5000 -v /run/volume:/var/lib/tidelog"

	// Only a real build takes the version in.
	if os.Getenv("COMPILE") != "" {
		host.Run(t, "podman run --rm --net=host --entrypoint tidelog tidelog version | grep -F 1.2.0+ours.1")
	}

	for _, c := range []struct{ name, options, user string }{
		{"as built", "", "1000:100"},
		{"as on OpenShift", "--user 1000680000:0", "1000680000:0"},
		{"as another user and group", "--user 2000:3000", "2000:3000"},
		{"with a read-only root and a volume", "--user 2000:3000 --read-only " + volume, "2000:3000"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := site{t, host}
			daemon := s.start(c.options)
			daemon.WaitFor(t, ready)
			s.expect(`echo "$(id -u):$(id -g)"`, c.user)
			s.expect("tidelog pause && tidelog status", "paused")
			s.expect("ray status", "this image has no Ray")
			// An upload to S3 goes through a temporary file.
			s.expect(`read -d '' entry < <(grep -z ^TMPDIR= "/proc/$(cat /var/lib/tidelog/laptop/lock)/environ")
				declare "${entry:-TMPDIR=/tmp}"; touch "$TMPDIR/f" && rm "$TMPDIR/f" && echo written`, "written")
			s.stop(daemon)
		})
	}

	for _, c := range []struct{ name, options, cure string }{
		{"with a read-only root alone", "--read-only", "mount a volume there"},
		{"with a volume that is root's", "-v /run/roots:/var/lib/tidelog", "fsGroup"},
	} {
		t.Run(c.name, func(t *testing.T) {
			daemon := site{t, host}.start(c.options)
			daemon.WaitFor(t, c.cure)
			if status := daemon.Wait(t); status != 2 {
				t.Errorf("the status is %d", status)
			}
		})
	}

	t.Run("with a read-only root and the log elsewhere", func(t *testing.T) {
		s := site{t, host}
		daemon := s.start("--read-only --tmpfs /data:mode=777", "--data-dir=/data/log")
		daemon.WaitFor(t, ready)
		s.stop(daemon)
	})

	t.Run("with a directory of its own in root's volume", func(t *testing.T) {
		s := site{t, host}
		host.Run(t, "install -d -o 1000 /run/roots/laptop")
		daemon := s.start("-v /run/roots:/var/lib/tidelog")
		daemon.WaitFor(t, ready)
		s.stop(daemon)
	})

	t.Run("with another user's log", func(t *testing.T) {
		host.Run(t, "install -d -o 2000 /run/volume/laptop")
		site{t, host}.start(volume).WaitFor(t, "belongs to user 2000: run as that user, or give --data-dir")
	})

	t.Run("with a query that needs a temporary file", func(t *testing.T) {
		s := site{t, host}
		s.start("--read-only --tmpfs /var/lib/tidelog:mode=777").WaitFor(t, ready)
		const report = "tidelog pause && tidelog report --since 1ms -o /var/lib/tidelog/report.html"
		s.expect(report, "set TMPDIR")
		s.expect("export TMPDIR=/var/lib/tidelog; tidelog resume && "+report, "Wrote")
	})

	t.Run("after a crash", func(t *testing.T) {
		s := site{t, host}
		daemon := s.start("")
		daemon.WaitFor(t, ready)
		s.expect(`kill -9 "$(cat /var/lib/tidelog/laptop/lock)" && echo killed`, "killed")
		testbed.Wait(t, "a second start", func() bool { return strings.Count(daemon.Output(), ready) == 2 })
		s.stop(daemon)
	})

	// Containers have no cgroup here, so the test writes the kernel's files.
	t.Run("with a query that would fill the container", func(t *testing.T) {
		s := site{t, host}
		host.Run(t, "mkdir /run/cgroup && cd /run/cgroup && echo 1 > memory.oom.group && "+
			"echo 536870912 > memory.max && echo anon 0 > memory.stat")
		daemon := s.start("-v /run/cgroup:/sys/fs/cgroup:ro")
		daemon.WaitFor(t, ready)
		host.Run(t, "cd /run/cgroup && echo anon 530000000 > memory.stat")
		s.expect("tidelog pause && tidelog status", "paused")
		// Beside so small a limit, any query is a large one.
		host.Run(t, "cd /run/cgroup && echo 1000000 > memory.max")
		s.expect("tidelog ui", "raise the container's memory limit")
		s.stop(daemon)
	})
}
