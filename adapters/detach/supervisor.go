package detach

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/internal/retry"
)

// These variables tell a daemon that is started again how the one before it ended, and its data directory.
const (
	CrashVariable   = "TIDELOG_AFTER_CRASH"
	DataDirVariable = "TIDELOG_CRASHED_IN"
)

// outputMiB is the size at which the output file is set aside. One earlier file is kept.
const outputMiB = 16

type supervisor struct {
	dataDir, program string
	args             []string
	output           io.Writer
}

// Supervise runs this program with the arguments of a daemon, until that ends in good order or ctx does.
// It tells [Start], through its standard output, how the first start went, and gives up if that failed.
func Supervise(ctx context.Context, dataDir string, args []string, stdout io.Writer) error {
	tell := func(first report) { _ = json.NewEncoder(stdout).Encode(first) }
	program, err := os.Executable()
	ticket := flock.New(ticketPath(dataDir))
	defer ticket.Close()
	if err == nil {
		err = takeTicket(ctx, dataDir, ticket)
	}
	if err != nil {
		tell(report{Error: err.Error()})
		return err
	}
	output := &lumberjack.Logger{Filename: OutputPath(dataDir), MaxSize: outputMiB, MaxBackups: 1}
	defer output.Close()
	s := &supervisor{dataDir: dataDir, program: program, args: args, output: reopening{output, dataDir}}

	daemon := s.start(ctx, "")
	first := daemon.awaitReady(dataDir)
	tell(first)
	if first.Error != "" {
		return errors.New(first.Error)
	}
	s.keep(ctx, daemon)
	return nil
}

// reopening makes the output file again if it has been deleted, unless the data directory has been too.
type reopening struct {
	file    *lumberjack.Logger
	dataDir string
}

func (r reopening) Write(line []byte) (int, error) {
	_, fileErr := os.Stat(r.file.Filename)
	if _, err := os.Stat(ticketPath(r.dataDir)); fileErr != nil && err == nil {
		_ = r.file.Close()
	}
	return r.file.Write(line)
}

func takeTicket(ctx context.Context, dataDir string, ticket *flock.Flock) error {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return fmt.Errorf("making the data directory: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := ticket.TryLockContext(ctx, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return errors.New("another `tidelog run --detach` is at work in this data directory")
	} else if err != nil {
		return err
	}
	return os.WriteFile(ticket.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600)
}

// wanted turns false with `tidelog stop`, and when the data directory is deleted or moved.
func (s *supervisor) wanted(ctx context.Context) bool {
	ticket, _ := os.ReadFile(ticketPath(s.dataDir))
	return ctx.Err() == nil && string(ticket) == strconv.Itoa(os.Getpid())
}

func (s *supervisor) keep(ctx context.Context, daemon *child) {
	const firstPause, longestPause, longRun = time.Second, 30 * time.Second, time.Minute
	log := zerolog.New(s.output).With().Timestamp().Logger()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		<-daemon.ended
		if daemon.err == nil || !s.wanted(ctx) {
			return
		}
		if time.Since(daemon.began) > longRun {
			pause = firstPause
		}
		log.Error().Err(daemon.err).Msgf("the daemon has crashed; starting it again in %s", pause)
		for end := time.Now().Add(pause); time.Now().Before(end); {
			if retry.Sleep(ctx, 100*time.Millisecond) != nil || !s.wanted(ctx) {
				return
			}
		}
		daemon = s.start(ctx, daemon.err.Error())
	}
}

// A child is one run of the daemon.
type child struct {
	pid   int
	began time.Time
	// err and lastLine may be read once ended is closed.
	ended    chan struct{}
	err      error
	lastLine string
}

func (s *supervisor) start(ctx context.Context, crash string) *child {
	c := &child{began: time.Now(), ended: make(chan struct{})}
	command := exec.CommandContext(ctx, s.program, s.args...)
	if crash != "" {
		command.Env = append(os.Environ(), CrashVariable+"="+crash, DataDirVariable+"="+s.dataDir)
	}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	printed, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		c.err, c.lastLine = err, err.Error()
		close(c.ended)
		return c
	}
	c.pid = command.Process.Pid
	go func() {
		defer close(c.ended)
		lines := bufio.NewReader(printed)
		for line, _ := lines.ReadString('\n'); line != ""; line, _ = lines.ReadString('\n') {
			// A full disk loses the line, and must not stop the reading.
			_, _ = io.WriteString(s.output, line)
			c.lastLine = line
		}
		c.err = command.Wait()
	}()
	return c
}

func (c *child) awaitReady(dataDir string) report {
	client := control.NewClient(dataDir)
	defer client.Close()
	for {
		select {
		case <-c.ended:
			said := strings.TrimPrefix(strings.TrimSpace(c.lastLine), "tidelog: ")
			return report{Error: cmp.Or(said, fmt.Sprint(c.err))}
		case <-time.After(25 * time.Millisecond):
		}
		health, err := client.Health(context.Background(), false)
		if err == nil && health.PID == c.pid && (health.Ready || health.Standby) {
			return report{Health: health}
		}
	}
}
