package setup

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// Phase says which list a command is from. Runners are called differently for each.
type Phase int

// The phases. Chore is for tidelog's own commands.
const (
	Chore Phase = iota
	Initialization
	Installation
	Start
)

// Runner is a provider's own way to reach one machine, for the length of one update. Unlike a [Transport] it gets
// commands as they are written, returns none of their output, and looks after any container itself.
// Its methods are called one at a time, and its errors are logged.
type Runner interface {
	// Knock is one try to run a command. Every error is tried again, except a *RefusedError.
	Knock(ctx context.Context) error
	// Run gets, with a start command, an object of the variables that override Ray's resources and labels.
	Run(ctx context.Context, phase Phase, command string, overrides json.RawMessage) error
	// Copy gets paths as Ray gives them: Target may begin with ~, and both end in a slash for a directory.
	Copy(ctx context.Context, transfer Transfer) error
	// Prepare is Ray's run_init. It reports whether it has started a container anew.
	Prepare(ctx context.Context, mounts map[string]string, synced bool) (anew bool, err error)
	Close() error
}

// throughRunner is the [way] of a [Runner].
type throughRunner struct {
	*update
	runner Runner
}

func (r throughRunner) knock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, knockLimit)
	defer cancel()
	return r.runner.Knock(ctx)
}

func (r throughRunner) syncFiles(ctx context.Context) error {
	return r.forEachItem(ctx, func(ctx context.Context, each item, source string, directory bool) error {
		target := each.remote
		if directory {
			source, target = source+"/", strings.TrimSuffix(target, "/")+"/"
		} else if each.within(directory) != "" {
			target = path.Join(target, each.within(directory))
		}
		if r.recipe.Docker == nil {
			if err := r.runner.Run(ctx, Chore, "mkdir -p "+quotePath(path.Dir(target)), nil); err != nil {
				return fmt.Errorf("making its parent directory: %w", err)
			}
		}
		return r.runner.Copy(ctx, Transfer{
			Source: source, Target: target, Exclude: r.config.RsyncExclude, IgnoreFiles: r.config.RsyncFilter,
		})
	})
}

// quotePath leaves a leading ~ to the shell.
func quotePath(name string) string {
	switch rest, inHome := cutHome(name); {
	case !inHome:
		return Quote(name)
	case rest != "":
		return "~/" + Quote(rest)
	}
	return name
}

func (r throughRunner) syncAll(ctx context.Context) error { return r.syncFiles(ctx) }

// mayPrepare is false where run_init could replace a container in which Ray must be kept.
func (r throughRunner) mayPrepare() bool { return r.recipe.Docker == nil || !r.keepsRay() }

func (r throughRunner) prepare(ctx context.Context, synced bool) (anew bool, err error) {
	mounts := map[string]string{}
	for _, mount := range r.config.Mounts {
		mounts[mount.Remote] = mount.Local
	}
	err = r.step(ctx, "the command runner's run_init", func(ctx context.Context) error {
		anew, err = r.runner.Prepare(ctx, mounts, synced)
		return err
	})
	return anew, err
}

func (r throughRunner) hasLostContainer(ctx context.Context) (bool, error) {
	if !r.mayPrepare() {
		return false, nil
	}
	return r.prepare(ctx, false)
}

func (r throughRunner) prepareContainer(ctx context.Context) error {
	if !r.mayPrepare() {
		r.deferred = true
		return nil
	}
	_, err := r.prepare(ctx, true)
	return err
}

// endCutOffCommand has nothing to do: the runner's commands end with their update.
func (throughRunner) endCutOffCommand(context.Context) error { return nil }

func (r throughRunner) runCommand(ctx context.Context, phase Phase, command string, overrides environment) error {
	objects := map[string]json.RawMessage{}
	for name, value := range overrides {
		objects[name] = json.RawMessage(value)
	}
	encoded, err := json.Marshal(objects)
	if err != nil {
		return err
	}
	return r.runner.Run(ctx, phase, r.env.before(command), encoded)
}
