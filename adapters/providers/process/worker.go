package process

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

// The files of a worker's folder. supervisor.sh names them too. pid and status are those of `ray start`, output is what
// it printed, and ended marks a worker that tidelog has terminated.
const (
	// birthFile is written before the worker starts. It is also its lock: the daemon locks it and the
	// worker inherits the lock, so the lock is held exactly while something runs, whenever the daemon dies.
	// A pid is believed only while the lock is held, which makes its reuse, and a reboot, harmless.
	birthFile  = "worker.json"
	pidFile    = "pid"
	statusFile = "status"
	outputFile = "output"
	endedFile  = "ended"
)

//go:embed supervisor.sh
var supervisor string

// supervisorName is the script's $0.
const supervisorName = "tidelog-worker"

// neverStarted is the state of a worker whose launch was cut off before it ran anything.
const neverStarted events.InstanceState = ""

var workerID = regexp.MustCompile(`^w-[0-9a-f]{12}$`)

// idOf makes a repeat of a launch name the same workers.
func idOf(launch events.UUID, index int) string {
	sum := sha256.Sum256(fmt.Append(nil, launch.String(), "/", index))
	return fmt.Sprintf("w-%x", sum[:6])
}

type worker struct{ id, dir string }

type birth struct {
	Type      string      `json:"type"`
	Launch    events.UUID `json:"launch"`
	StartedMS int64       `json:"started_ms"`
}

func (b birth) instance(id string) events.Instance {
	return events.Instance{
		ID: id, Type: b.Type, Role: events.RoleWorker, State: events.InstanceRunning,
		Launch: b.Launch, StartedMS: b.StartedMS, SetUp: true,
	}
}

func (w worker) file(name string) string { return filepath.Join(w.dir, name) }

func (w worker) has(name string) bool {
	_, err := os.Stat(w.file(name))
	return err == nil
}

// number reads a file that the supervisor writes. The newline shows that it is complete.
func (w worker) number(name string) (int, bool) {
	data, _ := os.ReadFile(w.file(name))
	line, complete := strings.CutSuffix(string(data), "\n")
	value, err := strconv.Atoi(line)
	return value, complete && err == nil
}

func (w worker) alive() (bool, error) {
	file, err := os.Open(w.file(birthFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	// The lock is shared, so that two concurrent checks do not mistake each other for the worker.
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

func (w worker) instance() (events.Instance, error) {
	alive, err := w.alive()
	if err != nil {
		return events.Instance{}, err
	}
	data, err := os.ReadFile(w.file(birthFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return events.Instance{}, err
	}
	// A power cut can leave the file empty. The worker is then listed without a type, and as failed.
	var born birth
	_ = json.Unmarshal(data, &born)
	instance := born.instance(w.id)
	switch {
	case alive:
	case w.has(endedFile):
		instance.State = events.InstanceGone
	case w.has(pidFile) || w.has(statusFile):
		instance.State = events.InstanceFailed
		instance.Problem = events.Problem{
			Code: "Exited", Message: "`ray start` was killed, or the machine restarted",
			Fix: "read " + w.file(outputFile),
		}
		if status, known := w.number(statusFile); known {
			instance.Problem.Message = fmt.Sprintf("`ray start` exited with status %d", status)
			instance.Problem.Fix += ", and check that the `ray` on tidelog's PATH has the head's version"
			instance.EndedMS = w.exitedMS(born)
		}
	default:
		instance.State = neverStarted
	}
	return instance, nil
}

// exitedMS returns when the supervisor wrote the exit status. A file's time lags the clock by up to a tick.
func (w worker) exitedMS(born birth) int64 {
	info, err := os.Stat(w.file(statusFile))
	if err != nil {
		return 0
	}
	return max(info.ModTime().UnixMilli(), born.StartedMS)
}

// start returns at once. The command runs when the earlier workers have all started or ended.
func (w worker) start(born birth, ray *exec.Cmd, earlier []string) error {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	lock, err := os.Create(w.file(birthFile))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := json.NewEncoder(lock).Encode(born); err != nil {
		return err
	}
	output, err := os.Create(w.file(outputFile))
	if err != nil {
		return err
	}
	defer output.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	args := []string{"-c", supervisor, supervisorName, w.dir, strings.Join(earlier, " "), ray.Path}
	command := exec.Command("/bin/sh", append(args, ray.Args[1:]...)...)
	command.Env, command.Stdout, command.Stderr, command.ExtraFiles = ray.Env, output, output, []*os.File{lock}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait() }()
	return nil
}

// stop signals `ray start` alone at first, which lets it take its node out of the cluster in good order.
func (w worker) stop(ctx context.Context, grace time.Duration) error {
	var asked time.Time
	for {
		if alive, err := w.alive(); err != nil || !alive {
			return err
		}
		if pid, known := w.number(pidFile); known && pid > 1 && !w.has(statusFile) {
			if asked.IsZero() {
				asked = time.Now()
				_ = syscall.Kill(pid, syscall.SIGTERM)
			} else if time.Since(asked) > grace {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if retry.Sleep(ctx, 20*time.Millisecond) != nil {
			return fmt.Errorf("worker %s still runs: %w", w.id, ctx.Err())
		}
	}
}
