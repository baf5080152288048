package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/retry"
)

const (
	// choreLimit bounds tidelog's own small commands, and knockLimit one attempt to reach a machine.
	choreLimit = 2 * time.Minute
	knockLimit = 30 * time.Second
	// answerMark sets an answer apart from whatever the user's login scripts print.
	answerMark = "<tidelog-answer>"
	maxAnswer  = 1 << 20
)

// machine runs named, bounded steps over a transport.
type machine struct {
	transport    Transport
	config       *clusteryaml.Config
	recipe       *clusteryaml.NodeRecipe
	output       io.Writer
	announce     func(step string)
	commandLimit time.Duration
	// home and containerHome are what ~ means on the host and in its container, once they are known.
	home, containerHome string
}

func newMachine(
	transport Transport, config *clusteryaml.Config, recipe *clusteryaml.NodeRecipe, output io.Writer,
) *machine {
	if output == nil {
		output = io.Discard
	}
	return &machine{
		transport: transport, config: config, recipe: recipe,
		output: &lockedWriter{writer: output}, announce: func(string) {}, commandLimit: config.Policy.StartTimeout,
	}
}

// step announces a part of the sequence and runs it. No part may take longer than a whole start may.
func (m *machine) step(ctx context.Context, name string, do func(context.Context) error) error {
	m.announce(name)
	m.note("%s", name)
	return m.within(ctx, name, m.commandLimit, do)
}

// within puts a deadline on some work, and its name on its error.
func (m *machine) within(ctx context.Context, name string, limit time.Duration, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch err := do(bounded); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: cut off: %w", name, ctx.Err())
	case bounded.Err() != nil:
		return fmt.Errorf("%s: not finished after %s", name, limit)
	default:
		return fmt.Errorf("%s: %w", name, err)
	}
}

// note adds a line of tidelog's own to the captured output.
func (m *machine) note(format string, args ...any) {
	fmt.Fprintf(m.output, "tidelog: "+format+"\n", args...)
}

// await returns once the machine runs commands. A refused key is tried again, as cloud images
// start sshd before they have installed it.
func (m *machine) await(ctx context.Context, patience time.Duration, knock func(context.Context) error) error {
	const name = "connect"
	m.announce(name)
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	last := errors.New("no answer")
	for waiting.Err() == nil {
		err := knock(waiting)
		if err == nil {
			return nil
		}
		if _, final := errors.AsType[*RefusedError](err); final {
			return fmt.Errorf("%s: %w", name, err)
		}
		if waiting.Err() == nil {
			last = err
		}
		_ = retry.Sleep(waiting, m.config.SSHInterval)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w: cut off: %w", name, last, ctx.Err())
	}
	return fmt.Errorf("%s: gave up after %s: %w", name, patience, last)
}

// knock is one try to run a command. It learns the home directory on the way.
func (m *machine) knock(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, knockLimit)
	defer cancel()
	home, err := m.capture(bounded, Command{Script: answering(`cd 2>/dev/null; pwd`)})
	if err != nil && bounded.Err() != nil {
		return errors.New("no answer")
	}
	m.home = home
	return err
}

func (m *machine) run(ctx context.Context, command Command) error {
	command.Stdout, command.Stderr = m.output, m.output
	return m.transport.Run(ctx, command)
}

// runOnHost runs a script in the user's login shell, outside any container.
func (m *machine) runOnHost(ctx context.Context, script string) error {
	return m.run(ctx, Command{Script: inLoginShell(script), Terminal: true})
}

// runBesideRay runs one of the user's commands where Ray runs: in the container, if there is one.
func (m *machine) runBesideRay(ctx context.Context, env environment, command string) error {
	if m.recipe.Docker == nil {
		return m.runOnHost(ctx, env.before(command))
	}
	// Ray replaces ~/ even where no shell would expand it, as in --config=~/x.
	if strings.Contains(command, "~/") {
		if err := m.findContainerHome(ctx); err != nil {
			return err
		}
		if Quote(m.containerHome) == m.containerHome {
			command = strings.ReplaceAll(command, "~/", m.containerHome+"/")
		}
	}
	script := inLoginShell(env.before(command))
	return m.runOnHost(ctx, m.docker("exec", "-it", m.recipe.Docker.ContainerName, "/bin/bash", "-c", script))
}

// ask returns the standard output of a script that runs in the user's login shell on the host.
func (m *machine) ask(ctx context.Context, script string) (string, error) {
	return m.capture(ctx, Command{Script: inLoginShell(answering(script)), Terminal: true})
}

func answering(script string) string {
	mark := Quote(answerMark)
	return `tidelog_answer=$(` + script + `) && printf '%s%s%s\n' ` + mark + ` "$tidelog_answer" ` + mark
}

// capture returns a command's marked answer. Answers can hold a container's environment,
// so they stay out of the output.
func (m *machine) capture(ctx context.Context, command Command) (string, error) {
	var printed cappedBuffer
	command.Stdout, command.Stderr = &printed, m.output
	err := m.transport.Run(ctx, command)
	parts := strings.Split(strings.ReplaceAll(printed.buffer.String(), "\r\n", "\n"), answerMark)
	if err == nil && len(parts) < 3 {
		err = errors.New("the login shell ended without running the command")
	}
	if err != nil {
		_, _ = io.WriteString(m.output, parts[0])
		return "", err
	}
	return parts[len(parts)-2], nil
}

// cappedBuffer drops what comes after maxAnswer bytes.
type cappedBuffer struct{ buffer bytes.Buffer }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.buffer.Write(data[:min(len(data), maxAnswer-b.buffer.Len())])
	return len(data), nil
}

// lockedWriter serialises writes. It reports no errors, because losing output must not fail a command.
type lockedWriter struct {
	mutex  sync.Mutex
	writer io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	_, _ = w.writer.Write(data)
	return len(data), nil
}
