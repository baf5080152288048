//go:build system

package durability

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/events"
)

func TestMishapsOfTheProcess(t *testing.T) {
	eachAlone(t, map[string]func(*site){
		"unread_output": unreadOutput, "crash": crash, "rotation": rotation, "stopped_process": stoppedProcess,
		"hung_disk": hungDisk, "deleted_socket": deletedSocket, "displaced_directory": displacedDirectory,
		"names": names, "stop_between_daemons": stopBetweenDaemons,
		"crash_after_a_refused_edit": crashAfterARefusedEdit, "signals": signals,
	})
}

// chatter makes the daemon print about so many bytes.
func (s *site) chatter(size int) {
	why := strings.Repeat("x", 15_000)
	client := control.NewClient(s.dir)
	defer client.Close()
	for range size / len(why) {
		request := control.Intervention{Action: control.Resume, By: events.Author{Why: why}}
		_, err := client.Intervene(s.Context(), request, func() {})
		must(s, err)
	}
}

func unreadOutput(s *site) {
	unread, output, err := os.Pipe()
	must(s, err)
	daemon := exec.Command(testbed.Binary(s), s.runArgs()...)
	daemon.Stdout, daemon.Stderr = output, output
	must(s, errors.Join(daemon.Start(), output.Close()))
	s.awaitHealth()
	s.chatter(500_000)
	must(s, unread.Close())
	s.chatter(50_000)
	must(s, daemon.Process.Signal(syscall.SIGHUP))
	s.says("Resumed", "resume")
	s.says("has stopped", "stop")
	must(s, daemon.Wait())

	heard := s.start()
	must(s, syscall.Kill(heard.PID(), syscall.SIGHUP))
	heard.WaitFor(s, "SIGHUP changes nothing")
}

func crash(s *site) {
	pid := s.detach()
	s.says("paused", "pause")
	must(s, syscall.Kill(pid, syscall.SIGKILL))
	s.await("started again after a crash (signal: killed)", "timeline")
	s.says("removals are paused", "status")
	if printed, _ := os.ReadFile(filepath.Join(s.dir, "daemon.log")); !bytes.Contains(printed, []byte("has crashed")) {
		s.Errorf("daemon.log does not tell of the crash:\n%s", printed)
	}

	// A stop between two daemons holds, and so does one that is replaced there.
	must(s, syscall.Kill(s.detach(), syscall.SIGKILL))
	must(s, syscall.Kill(s.detach(), syscall.SIGKILL))
	s.says("", "stop")
	s.awaitNoProcess()
}

func crashAfterARefusedEdit(s *site) {
	s.other().start("--archive", s.path("foreign")).Stop(s)
	s.detach()
	must(s, os.Remove(filepath.Join(s.dir, "daemon.log")))
	for round, edit := range []struct{ settings, problem string }{
		{"archive: [", "an edit to the config was refused"},
		{"archive: " + s.path("foreign"), "the archive that the config names is not used"},
	} {
		s.configure(edit.settings, 0)
		s.await(edit.problem, "status")
		s.await("Resumed", "resume")
		pid, _ := logstore.Holder(s.dir)
		must(s, syscall.Kill(pid, syscall.SIGKILL))
		testbed.Wait(s, "the daemon to come back", func() bool {
			story, _ := s.try("timeline")
			return strings.Count(story, "after a crash") > round
		})
		s.await("Resumed", "resume")
		s.await(edit.problem, "status")
	}
	if printed, _ := os.ReadFile(filepath.Join(s.dir, "daemon.log")); !bytes.Contains(printed, []byte("has crashed")) {
		s.Errorf("the deleted daemon.log was not made again:\n%s", printed)
	}
}

func stopBetweenDaemons(s *site) {
	s.Setenv("XDG_STATE_HOME", s.home)
	s.dir = s.path("tidelog/long-stopped")
	s.start().Stop(s)
	s.dir = s.path("tidelog/site")
	pid := s.detach()
	ticket, err := os.ReadFile(filepath.Join(s.dir, "supervisor"))
	must(s, err)
	supervisor, err := strconv.Atoi(string(ticket))
	must(s, errors.Join(err, syscall.Kill(supervisor, syscall.SIGSTOP), syscall.Kill(pid, syscall.SIGKILL)))
	s.await("it crashed", "status")
	// Of two clusters it picks the one that has a supervisor, and names that when it does not end.
	if _, err := testbed.Try(s, "stop"); err == nil || !strings.Contains(err.Error(), fmt.Sprint("pid ", supervisor)) {
		s.Errorf("stop gave %v", err)
	}
	must(s, syscall.Kill(supervisor, syscall.SIGCONT))
	s.awaitNoProcess()
}

func (s *site) awaitNoProcess() {
	testbed.Wait(s, "the daemon and its supervisor to end", func() bool {
		return exec.Command("pgrep", "-x", "tidelog").Run() != nil
	})
}

func rotation(s *site) {
	s.detach()
	s.chatter(18 << 20)
	testbed.Wait(s, "daemon.log to be set aside", func() bool {
		earlier, _ := filepath.Glob(filepath.Join(s.dir, "daemon-*.log"))
		info, err := os.Stat(filepath.Join(s.dir, "daemon.log"))
		return len(earlier) == 1 && err == nil && info.Size() < 8<<20
	})
}

func stoppedProcess(s *site) {
	pid := s.detach()
	worker := s.busyWorkers("192.0.2.1")[0]
	must(s, syscall.Kill(pid, syscall.SIGSTOP))
	var asking sync.WaitGroup
	for _, args := range [][]string{
		{"remove", worker, "--force", "--from", s.dir}, {"pause", "--from", s.dir}, {"stop", "--from", s.dir},
		{"status", "--check", "--from", s.dir}, s.runArgs("--detach"),
	} {
		asking.Go(func() {
			if _, err := testbed.Try(s, args...); err == nil || !strings.Contains(err.Error(), fmt.Sprint("pid ", pid)) {
				s.Errorf("%s gave %v, and not the daemon's pid", args[0], err)
			}
		})
	}
	asking.Wait()
	must(s, syscall.Kill(pid, syscall.SIGCONT))
	s.awaitHealth()
	s.says("Resumed", "resume")
	if output, err := s.try("log", "--kind", "removal_requested,paused,daemon_stopped"); output != "" || err != nil {
		s.Errorf("commands that failed have taken effect (%v):\n%s", err, output)
	}
	// The failed stop has not dismissed the supervisor either.
	must(s, syscall.Kill(pid, syscall.SIGKILL))
	s.await("after a crash", "timeline")
}

func hungDisk(s *site) {
	daemon := s.start()
	// Opening a named pipe blocks as a dead disk would.
	head := filepath.Join(s.dir, "head")
	must(s, errors.Join(syscall.Mkfifo(head+".pipe", 0o600), os.Rename(head+".pipe", head)))
	taken := testbed.Start(s, exec.Command(testbed.Binary(s), "pause", "--from", s.dir))
	s.await("has hung for", "status")
	s.refuses("has hung for", "status", "--check")
	s.refuses("nothing was done", "resume")
	testbed.Wait(s, "/healthz to fail", func() bool {
		reply, err := http.Get("http://127.0.0.1:44217/healthz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusServiceUnavailable
	})
	s.refuses(fmt.Sprint("kill -9 ", daemon.PID()), "stop")
	// Unless the loop hung on a step of its own first, it has taken the pause, which must then not be called failed.
	if taken.Exited() && !strings.Contains(taken.Output(), "nothing was done") {
		s.Errorf("the pause ended with: %s", taken.Output())
	}
}

func deletedSocket(s *site) {
	daemon := s.start()
	must(s, os.Remove(filepath.Join(s.dir, "control.sock")))
	s.says("has stopped", "stop")
	if status := daemon.Wait(s); status != 0 {
		s.Errorf("the daemon exited with %d", status)
	}
}

func displacedDirectory(s *site) {
	for _, harm := range []func() error{
		func() error { return os.Rename(s.dir, s.path("moved")) },
		func() error { return os.Remove(filepath.Join(s.dir, "lock")) },
	} {
		daemon := s.start()
		must(s, harm())
		if status := daemon.Wait(s); status != 1 || !strings.Contains(daemon.Output(), "deleted or moved") {
			s.Errorf("the daemon exited with %d: %s", status, daemon.Output())
		}
	}
	testbed.Tidelog(s, "replay", "--verify", "--from", s.path("moved"))

	s.detach("--archive", s.path("shelf"))
	s.says("paused", "pause", "--why", "the last word")
	testbed.Wait(s, "the directory to be deleted", func() bool { return os.RemoveAll(s.dir) == nil })
	s.awaitNoProcess()
	if _, err := os.Stat(s.dir); err == nil {
		s.Error("the deleted directory is back")
	}
	if story := testbed.Tidelog(s, "timeline", "--from", s.path("shelf")); !strings.Contains(story, "the last word") {
		s.Errorf("the archive lacks the tail:\n%s", story)
	}
}

func names(s *site) {
	s.start()
	workers := s.busyWorkers("192.0.2.1", "192.0.2.10")
	s.says(workers[1]+" (worker, 192.0.2.10) goes as soon as it is idle", "remove", "192.0.2.10", "--why", "noisy")
	s.says("remove "+workers[1]+" --cancel", "status")
	s.says("no longer to be removed", "remove", "192.0.2.10", "--cancel")
	s.refuses("nobody has asked", "remove", "192.0.2.10", "--cancel")
	s.says("removal cancelled", "timeline", workers[1])

	s.says("is being removed", "remove", "192.0.2.1", "--force")
	s.await("terminated: operator", "timeline")
	for _, args := range [][]string{{"remove", "--force"}, {"pin"}, {"unpin"}} {
		s.refuses("has already gone", append(args, "192.0.2.1")...)
	}
	s.refuses("no node matches", "remove", "192.0.2.2", "--force")
	s.refuses("has already gone", "remove", "ip-192-0-2-1", "--force")
	s.says(workers[1]+" (worker, 192.0.2.10) is pinned", "pin", "node:192.0.2.10")
	s.says(workers[1], "unpin", "ip-192-0-2-10.ec2.internal")
	s.says(workers[1]+" (worker, 192.0.2.10) is pinned", "pin", "192.0.2.")
}

func signals(s *site) {
	s.start()
	s.chatter(300_000)
	stuck := s.path("stuck")
	must(s, syscall.Mkfifo(stuck, 0o600))
	for _, args := range [][]string{
		{"log", "--follow", "--from", s.dir},
		{"export", "-o", "-", "--with-output", "--from", s.dir},
		{"report", "-o", stuck, "--from", s.dir},
		{"plan", s.path("cluster.yaml"), "/dev/stdin"},
	} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			// Nothing reads the command's output, and nothing ends its input.
			command := exec.Command(testbed.Binary(s), args...)
			_, inErr := command.StdinPipe()
			_, outErr := command.StdoutPipe()
			must(s, errors.Join(inErr, outErr, command.Start()))
			pid := command.Process.Pid
			testbed.Wait(s, args[0]+" to block or end", func() bool { return blocked(pid) })
			must(s, command.Process.Signal(signal))
			go func() { _ = command.Wait() }()
			testbed.Wait(s, args[0]+" to end", func() bool { return !alive(pid) })
		}
	}
}

// blocked reports whether the process has ended, is writing to or opening a pipe, or has opened its input again.
func blocked(pid int) bool {
	waits, _ := exec.Command("ps", "-L", "-o", "stat=,wchan:40=", "-p", fmt.Sprint(pid)).Output()
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	input, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", pid))
	return regexp.MustCompile(`pipe|partner|fifo|^Z`).Match(waits) || slices.ContainsFunc(open, func(fd string) bool {
		target, _ := os.Readlink(fd)
		return target == input && filepath.Base(fd) != "0"
	})
}
