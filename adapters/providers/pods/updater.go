package pods

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// Updater returns the updater that sets this provider's pods up over exec.
func (p *Provider) Updater() dispatch.Updater {
	return setup.New(setup.Options{Config: p.config, Tags: p, HeadIP: p.headIP, Connect: p.connect})
}

func (p *Provider) connect(request dispatch.UpdateRequest) (setup.Transport, error) {
	recipe := p.config().Type(request.Instance.Type)
	if recipe == nil {
		return nil, fmt.Errorf("the config has no node type %q", request.Instance.Type)
	}
	template, err := parseTemplate(recipe.NodeConfig)
	if err != nil {
		return nil, err
	}
	return &transport{client: p.client, pod: request.Instance.ID, container: template.container()}, nil
}

// transport reaches a container, with one exec for each command.
type transport struct {
	client         *kube.Client
	pod, container string
}

func (t *transport) Run(ctx context.Context, command setup.Command) error {
	return t.exec(ctx, kube.Exec{
		Command: []string{"sh", "-c", command.Script}, Terminal: command.Terminal,
		Stdout: command.Stdout, Stderr: command.Stderr,
	})
}

// Copy streams an archive to the container's tar, as `kubectl cp` does.
func (t *transport) Copy(ctx context.Context, transfer setup.Transfer) error {
	into := transfer.Target
	if !transfer.Directory {
		into = path.Dir(into)
	}
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := pack(writer, transfer)
		packed <- err
		writer.Close()
	}()
	// -o makes the files the container's user's, as rsync does for anyone but root.
	err := t.exec(ctx, kube.Exec{
		Command: []string{"sh", "-c", `mkdir -p -- "$1" && cd -- "$1" && exec tar -xof -`, "sh", into},
		Stdin:   reader, Stdout: transfer.Output, Stderr: transfer.Output,
	})
	reader.Close()
	// An archive that breaks off between two files looks whole to tar.
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		_, _ = fmt.Fprintln(transfer.Output, packErr)
		return errors.New("the files cannot be read on the head; the captured output has the cause")
	}
	return err
}

func (t *transport) Close() error { return nil }

func (t *transport) exec(ctx context.Context, exec kube.Exec) error {
	exec.Pod, exec.Container = t.pod, t.container
	status, err := t.client.Exec(ctx, exec)
	switch {
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		return &setup.RefusedError{Reason: err.Error()}
	case err == nil && status != 0:
		return &setup.ExitError{Status: status}
	}
	return err
}
