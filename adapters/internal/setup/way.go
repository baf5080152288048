package setup

import (
	"context"
	"maps"
)

// A way carries out the steps on a machine: through a shell, or through the provider's command runner.
type way interface {
	knock(ctx context.Context) error
	// syncFiles copies all files to the host, and syncAll also into a container that runs.
	syncFiles(ctx context.Context) error
	syncAll(ctx context.Context) error
	// hasLostContainer reports whether what was installed is gone.
	hasLostContainer(ctx context.Context) (bool, error)
	prepareContainer(ctx context.Context) error
	endCutOffCommand(ctx context.Context) error
	runCommand(ctx context.Context, phase Phase, command string, overrides environment) error
}

// throughShell is the way of a [Transport].
type throughShell struct{ *update }

func (s throughShell) hasLostContainer(ctx context.Context) (bool, error) {
	if s.recipe.Docker == nil {
		return false, nil
	}
	found, err := s.inspectContainer(ctx)
	return err == nil && (!found.State.Running || !s.isCurrent(found)), err
}

func (s throughShell) prepareContainer(ctx context.Context) error {
	if s.recipe.Docker == nil {
		return nil
	}
	started, err := s.ensureContainer(ctx, s.keepsRay)
	if err != nil {
		return err
	}
	if started {
		if err := s.allowStartIfRayIsGone(ctx); err != nil {
			return err
		}
	}
	return s.copyIntoContainer(ctx)
}

func (s throughShell) runCommand(ctx context.Context, phase Phase, command string, overrides environment) error {
	if phase == Initialization {
		// These run on the host, each in a new login, as they often add the user to a group.
		return s.run(ctx, Command{Script: inLoginShell(s.env.before(command)), Terminal: true, NewLogin: true})
	}
	env := maps.Clone(s.env)
	maps.Copy(env, overrides)
	return s.runBesideRay(ctx, env, command)
}
