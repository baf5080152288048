//go:build system

package durability

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestMishapsOfTheHistory(t *testing.T) {
	eachAlone(t, map[string]func(*site){
		"second_daemon": secondDaemon, "second_daemon_on_S3": secondDaemonOnS3, "remembered_places": rememberedPlaces,
		"archive_setting": archiveSetting, "mount_away": mountAway, "deleted_archive": deletedArchive,
		"deleted_stream": deletedStream, "container_storage": containerStorage, "size_limit": sizeLimit,
	})
}

// other is the same cluster from another data directory.
func (s *site) other() *site {
	other := *s
	other.dir = s.path("other")
	return &other
}

func (s *site) refusesToRun(text string, flags ...string) {
	s.Helper()
	daemon := testbed.Start(s, exec.Command(testbed.Binary(s), s.runArgs(flags...)...))
	if status := daemon.Wait(s); status == 0 || !strings.Contains(daemon.Output(), text) {
		s.Fatalf("the daemon exited with %d, and without %q", status, text)
	}
}

func secondDaemon(s *site) {
	shelf := []string{"--archive", s.path("shelf")}
	first := s.start(shelf...)
	worker := s.busyWorkers("192.0.2.1")[0]
	s.says("is pinned", "pin", worker)
	s.other().refusesToRun(fmt.Sprint("pid ", first.PID()), shelf...)
	must(s, syscall.Kill(first.PID(), syscall.SIGSTOP))
	s.other().refusesToRun("another daemon writes the archive", shelf...)
	must(s, syscall.Kill(first.PID(), syscall.SIGCONT))
	s.says("Resumed", "resume")

	// A copy of the data directory is another daemon too.
	must(s, errors.Join(os.RemoveAll(s.other().dir), exec.Command("cp", "-a", s.dir, s.other().dir).Run()))
	s.other().refusesToRun("another daemon writes the archive")
	s.awaitHealth()

	first.Stop(s)
	must(s, os.RemoveAll(s.other().dir))
	s.other().start(shelf...)
	s.other().says("pinned", "why", worker)
}

func secondDaemonOnS3(s *site) {
	testbed.Need(s, "moto_server")
	const endpoint = "http://127.0.0.1:5000"
	testbed.Start(s, exec.Command("moto_server", "-H", "127.0.0.1", "-p", "5000"))
	for name, value := range map[string]string{"ENDPOINT_URL_S3": endpoint, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"} {
		s.Setenv("AWS_"+name, value)
	}
	testbed.Wait(s, "the bucket", func() bool {
		request, _ := http.NewRequest(http.MethodPut, endpoint+"/logs", nil)
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/s3/aws4_request")
		reply, err := http.DefaultClient.Do(request)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	s.configure("archive: s3://logs/ray", 0)
	// Of two that start together, one refuses before it has logged anything.
	sites := []*site{s, s.other()}
	var daemons []*testbed.Process
	for _, each := range sites {
		daemons = append(daemons, testbed.Start(s, exec.Command(testbed.Binary(s), each.runArgs()...)))
	}
	testbed.Wait(s, "one to refuse", func() bool { return daemons[0].Exited() || daemons[1].Exited() })
	if daemons[0].Exited() {
		slices.Reverse(sites)
		slices.Reverse(daemons)
	}
	s, second, first := sites[0], sites[1], daemons[0]
	if said := daemons[1].Output(); !strings.Contains(said, fmt.Sprint("pid ", first.PID())) || strings.Contains(said, `"message":"ready"`) {
		s.Fatalf("the other said: %s", said)
	}
	s.awaitHealth()

	// One that is silent for the whole term loses the archive, and does not act when it wakes.
	must(s, syscall.Kill(first.PID(), syscall.SIGSTOP))
	second.start()
	must(s, syscall.Kill(first.PID(), syscall.SIGCONT))
	if status := first.Wait(s); status != 1 || !strings.Contains(first.Output(), "another daemon writes the archive") {
		s.Errorf("the first daemon exited with %d: %s", status, first.Output())
	}
	second.awaitHealth()
}

func (s *site) expectIn(archive string, whys ...string) {
	s.Helper()
	story := testbed.Tidelog(s, "timeline", "--from", s.path(archive))
	for _, why := range whys {
		if !strings.Contains(story, why) {
			s.Fatalf("%s lacks %q:\n%s", archive, why, story)
		}
	}
	testbed.Tidelog(s, "replay", "--verify", "--from", s.path(archive))
}

func rememberedPlaces(s *site) {
	s.detach("--archive", s.path("shelf"))
	s.says("", "resume", "--why", "first")
	s.fillLog()
	s.detach()
	s.says("", "resume", "--why", "second")
	s.detach("--archive", s.path("next"))
	s.expectIn("shelf", "first", "second")
	s.says("", "resume", "--why", "third")
	s.detach("--archive", "off")
	s.expectIn("next", "first", "second", "third")
	s.says("", "resume", "--why", "fourth")
	s.says("", "stop")
	s.expectIn("data/archive", "first", "second", "third", "fourth")
}

func archiveSetting(s *site) {
	foreign := s.other().start("--archive", s.path("foreign"))
	foreign.Stop(s)
	daemon := s.start()
	s.says("", "resume", "--why", "first")
	s.configure("archive: "+s.path("foreign"), 0)
	s.await("the archive that the config names is not used", "status", "--check")
	s.says("", "resume", "--why", "second")
	s.configure("ephemeral_log: true, archive: "+s.path("shelf"), 0)
	s.awaitHealth()
	daemon.Stop(s)
	s.expectIn("shelf", "first", "second")

	s.configure("", 0)
	daemon = s.start()
	s.says("", "resume", "--why", "third")
	daemon.Stop(s)
	s.expectIn("shelf", "third")
}

func mountAway(s *site) {
	testbed.Need(s, "mount", "umount")
	disk, point := s.path("disk"), s.path("point")
	must(s, errors.Join(os.Mkdir(disk, 0o700), os.Mkdir(point, 0o700)))
	mount := func() { must(s, exec.Command("mount", "--bind", disk, point).Run()) }
	mount()
	s.Cleanup(func() { _ = exec.Command("umount", "--lazy", point).Run() })
	s.detach("--archive", point)
	s.says("", "resume", "--why", "first")
	s.fillLog()
	s.detach()

	must(s, exec.Command("umount", "--lazy", point).Run())
	s.refuses("has lost records @1 to", "status", "--check")
	testbed.Wait(s, "ray status to show it", func() bool { return strings.Contains(s.rayStatusError(), "has lost records") })
	s.says("", "resume", "--why", "second")
	s.detach()
	s.refuses("has lost records @1 to", "status", "--check")
	if entries, _ := os.ReadDir(point); len(entries) > 0 {
		s.Errorf("%v was written under the mount point", entries)
	}

	mount()
	s.awaitHealth()
	s.says("", "stop")
	s.expectIn("disk", "first", "second")
}

func deletedArchive(s *site) {
	first := s.start()
	s.fillLog()
	first.Stop(s)
	if !strings.Contains(first.Output(), "trimmed from the stream") {
		s.Errorf("the trim was not logged: %s", first.Output())
	}
	daemon := s.start()
	segments, _ := filepath.Glob(filepath.Join(s.dir, "archive", "*.tlog"))
	must(s, os.Truncate(segments[0], 0))
	s.says("NODE", "status")
	s.refuses("restore the file", "status", "--check")
	must(s, os.RemoveAll(filepath.Join(s.dir, "archive")))
	s.refuses("has lost records @1 to", "status", "--check")
	s.refuses("has lost records @1 to", "replay", "--verify")
	daemon.Stop(s)
	s.refuses("has lost records @1 to", "replay", "--verify")

	s.says("Removals are paused", "repair")
	s.says("The log is sound", "repair")
	s.start()
	s.awaitHealth()
	s.says("removals are paused", "status")
	s.says("", "replay", "--verify")
}

func deletedStream(s *site) {
	daemon := s.start()
	for _, part := range []string{"stream", "stream/jetstream/$G/streams/tidelog/msgs"} {
		s.says("", "resume", "--why", "before "+part)
		must(s, os.RemoveAll(filepath.Join(s.dir, part)))
		s.says("", "resume", "--why", "after "+part)
	}
	daemon.WaitFor(s, "restored the stream; no record is lost")
	s.awaitHealth()
	daemon.Kill()
	s.expectIn("data", "before stream", "after stream", "after stream/jetstream")
}

func containerStorage(s *site) {
	testbed.Need(s, "mount", "umount")
	disk := smallDisk(s.T)
	for _, name := range []string{"lower", "upper", "work", "root"} {
		must(s, os.Mkdir(filepath.Join(disk, name), 0o700))
	}
	layers := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", disk)
	must(s, exec.Command("mount", "-t", "overlay", "-o", layers, "overlay", filepath.Join(disk, "root")).Run())
	s.dir = filepath.Join(disk, "root", "data")
	s.configure("", 1)
	s.start()
	const warning = "the history will die with this container"
	s.refuses(warning, "status", "--check")
	testbed.Wait(s, "ray status to show it", func() bool { return strings.Contains(s.rayStatusError(), warning) })
	s.await("launch", "timeline")

	for _, cure := range []string{"ephemeral_log: true", "archive: " + filepath.Join(disk, "volume")} {
		s.configure("", 1)
		s.await(warning, "status")
		s.configure(cure, 1)
		s.awaitHealth()
		testbed.Wait(s, "ray status to be clear", func() bool { return s.rayStatusError() == "" })
	}
}

func sizeLimit(s *site) {
	s.refusesToRun("with its unit", "--max-log-size", "500")
	s.refusesToRun("the least size is 10 MB", "--max-log-size", "500kB")
	s.start("--max-log-size", "20GiB").Stop(s)
	s.start().Stop(s)
	if places, _ := os.ReadFile(filepath.Join(s.dir, "places.json")); !bytes.Contains(places, []byte("21474836480")) {
		s.Errorf("the limit is not remembered: %s", places)
	}
}

// The host still has the old token, and a set-up command prints both, the new one in two writes.
func TestARotatedSecretLeavesNoTrace(t *testing.T) {
	if !sshhosts.Isolate(t) {
		return
	}
	network := sshhosts.NewNetwork(t)
	host := network.Start(t, sshhosts.Options{IP: "172.31.0.11", Name: "worker-1"})
	const enrol = "printf 'refused OLDtoken4711 and NEWto'; echo ken0815; exit 1"
	must(t, os.WriteFile(host.HomeFile("enrol"), []byte(enrol), 0o600))
	s := newSite(t)
	configure := func(token string, workers int) {
		must(s, os.WriteFile(s.path("cluster.yaml"), fmt.Appendf(nil, `
cluster_name: site
provider: {type: local, head_ip: 127.0.0.1, worker_ips: [172.31.0.11]}
auth: {ssh_user: root, ssh_private_key: %q}
min_workers: %d
worker_start_ray_commands: [join]
setup_commands: [sh ~/enrol --token %s]
`, network.Key, workers, token), 0o600))
	}
	configure("OLDtoken4711", 0)
	s.start().Stop(s)
	configure("NEWtoken0815", 1)
	s.start()
	s.await("refused [redacted] and [redacted]", "why", host.IP)
	must(s, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		inRecipe := filepath.Base(filepath.Dir(path)) == "recipes"
		if bytes.Contains(data, []byte("OLDtoken")) || (!inRecipe && bytes.Contains(data, []byte("NEWtoken"))) {
			s.Errorf("%s holds a token", path)
		}
		return nil
	}))
}
