package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/files"
	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/events"
)

const (
	// sshFailed is ssh's own exit status, which a command may have too.
	sshFailed = 255
	// lossDelay is how long a broken connection's process may take to end after its command has.
	lossDelay = 500 * time.Millisecond
	// The pause between looks for a connection's socket grows, as a hundred machines may take seconds to answer.
	firstSocketPoll, lastSocketPoll = 10 * time.Millisecond, 250 * time.Millisecond
)

// session is a [setup.Transport]. Its commands share one connection, which is a child of the
// daemon: ssh's own ControlPersist would detach it.
type session struct {
	dir     string
	host    string
	options []string
	// pin is where the host's key is kept between sessions.
	pin string
	// listed means that the pin outlasts the node, so that only an operator can drop it.
	listed bool
	// trusted means that the session's known_hosts holds the one key to accept.
	trusted    bool
	connection *connection
}

type connection struct {
	hangUp context.CancelFunc
	closed chan struct{}
}

func (c *Client) open(instance events.Instance, pin string) (*session, error) {
	config := c.config()
	host, addressing, err := destination(config, instance)
	if err != nil {
		return nil, err
	}
	login, err := loginOptions(config.Auth)
	if err != nil {
		return nil, err
	}
	s := &session{host: host, options: slices.Concat(addressing, login), pin: pin, listed: config.Dialect.ListedHosts}
	s.dir, err = os.MkdirTemp(c.sessions, "")
	if err != nil {
		return nil, fmt.Errorf("preparing an ssh session: %w", err)
	}
	key, err := os.ReadFile(pin)
	s.trusted = len(key) > 0
	if s.trusted {
		err = os.WriteFile(s.file(knownHostsFile), key, 0o600)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		_ = s.Close()
		return nil, fmt.Errorf("reading the pinned host key: %w", err)
	}
	return s, nil
}

func (s *session) file(name string) string { return filepath.Join(s.dir, name) }

func (s *session) Close() error {
	s.disconnect()
	return os.RemoveAll(s.dir)
}

func (s *session) disconnect() {
	if s.connection != nil {
		s.connection.hangUp()
		<-s.connection.closed
		s.connection = nil
	}
}

// connect logs in, unless the session still is logged in.
func (s *session) connect(ctx context.Context, output io.Writer) error {
	if s.connection != nil && !s.connection.closesWithin(0) {
		return nil
	}
	s.disconnect()
	_ = os.Remove(s.file(controlSocket))
	checking := "yes"
	if !s.trusted {
		// A key counts only once a login has worked, because cloud images replace theirs during the first boot.
		checking = "accept-new"
		_ = os.Remove(s.file(knownHostsFile))
	}
	// With a pipe, a proxy command that lingers would hide the end of the connection.
	complaints, err := os.Create(s.file("complaints"))
	if err != nil {
		return fmt.Errorf("preparing an ssh session: %w", err)
	}
	own := asOptions("ControlMaster=yes", "StrictHostKeyChecking="+checking)
	master := exec.Command("ssh", slices.Concat(s.options, own, []string{"-N", "--", s.host})...)
	master.Dir, master.Stderr = s.dir, complaints
	lifetime, hangUp := context.WithCancel(context.Background())
	opened := &connection{hangUp: hangUp, closed: make(chan struct{})}
	s.connection = opened
	var failure error
	go func() {
		defer close(opened.closed)
		defer complaints.Close()
		failure = runChild(lifetime, master)
	}()

	// ssh makes the socket once it has logged in.
	for pause := firstSocketPoll; !opened.closesWithin(pause); pause = min(pause+pause/4, lastSocketPoll) {
		if _, err := os.Stat(s.file(controlSocket)); err == nil {
			return s.trust()
		}
		if ctx.Err() != nil {
			s.disconnect()
			return ctx.Err()
		}
	}
	if _, ran := errors.AsType[*exec.ExitError](failure); !ran && failure != nil {
		return fmt.Errorf("starting ssh: %w", failure)
	}
	complaint, _ := os.ReadFile(complaints.Name())
	_, _ = output.Write(complaint)
	return s.diagnose(string(complaint))
}

func (c *connection) closesWithin(limit time.Duration) bool {
	select {
	case <-c.closed:
	case <-time.After(limit):
	}
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// trust pins the key of the first login.
func (s *session) trust() error {
	if !s.trusted {
		key, err := os.ReadFile(s.file(knownHostsFile))
		if err == nil {
			err = files.Write(s.pin, key, 0o600)
		}
		// ssh records nothing for a host that the user's own config vouches for, as with KnownHostsCommand.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			s.disconnect()
			return fmt.Errorf("pinning the host key: %w", err)
		}
	}
	s.trusted = true
	return nil
}

// clientArgs are those of an ssh that uses the session's connection, up to the host.
func (s *session) clientArgs(terminal string) []string {
	own := asOptions("ControlMaster=no", "StrictHostKeyChecking=yes", "RemoteCommand=none")
	return slices.Concat(s.options, own, []string{terminal, "--"})
}

func (s *session) Run(ctx context.Context, command setup.Command) error {
	if command.NewLogin {
		s.disconnect()
		defer s.disconnect()
	}
	if err := s.connect(ctx, command.Stderr); err != nil {
		return err
	}
	terminal := "-T"
	if command.Terminal {
		terminal = "-tt"
	}
	ssh := exec.Command("ssh", append(s.clientArgs(terminal), s.host, command.Script)...)
	ssh.Stdout, ssh.Stderr = command.Stdout, command.Stderr
	return s.runClient(ctx, ssh)
}

// runClient runs a program that uses the connection.
func (s *session) runClient(ctx context.Context, program *exec.Cmd) error {
	program.Dir = s.dir
	err := runChild(ctx, program)
	if ctx.Err() != nil {
		// Hanging up is what ends the command on the other side.
		s.disconnect()
		return err
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case !ran || exit.ExitCode() < 0:
		return err
	case exit.ExitCode() == sshFailed && s.connection.closesWithin(lossDelay):
		return errConnectionLost
	}
	return &setup.ExitError{Status: exit.ExitCode()}
}
