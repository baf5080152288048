package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs in the background, in a process group of its own.
type Process struct {
	command *exec.Cmd
	output  string
	done    chan struct{}
}

// Start runs a command until the test ends. If the test fails, the end of the output is logged.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	// Unlike a pipe, a file can be inherited by children that outlive the program.
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer file.Close()
	command.Stdout, command.Stderr = file, file
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, command.Start())
	p := &Process{command: command, output: file.Name(), done: make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.KillGroup()
		if t.Failed() {
			output := p.Output()
			t.Logf("output of %s:\n%s", filepath.Base(command.Path), output[max(0, len(output)-12_000):])
		}
	})
	return p
}

// PID is the id of the process and of its group.
func (p *Process) PID() int { return p.command.Process.Pid }

// Output is what it has printed so far, on both streams.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.output)
	return string(text)
}

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Kill is kill -9 of the process alone. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill()
	<-p.done
}

// KillGroup is kill -9 of the process and its group.
func (p *Process) KillGroup() {
	if !p.Exited() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	}
	<-p.done
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	_ = p.command.Process.Signal(syscall.SIGTERM)
	return p.Wait(t)
}

// Wait returns the exit status once the process has ended.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		t.Fatalf("%s did not end within %s", p.command.Path, Patience)
	}
	return p.command.ProcessState.ExitCode()
}

// WaitFor returns once the process has printed the text.
func (p *Process) WaitFor(t testing.TB, text string) {
	t.Helper()
	Wait(t, "the output "+text, func() bool {
		exited := p.Exited()
		found := strings.Contains(p.Output(), text)
		if exited && !found {
			t.Fatalf("%s ended without printing %q", p.command.Path, text)
		}
		return found
	})
}
