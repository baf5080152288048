package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// updateTries is how often one update is tried if the child ends during it.
const updateTries = 3

// Updater returns an updater that uses the provider's command runner if it has one of its own, and otherwise
// the updater that overSSH returns.
func (p *Provider) Updater(overSSH func() (dispatch.Updater, error)) dispatch.Updater {
	return &updater{Provider: p, overSSH: overSSH}
}

type updater struct {
	*Provider
	overSSH func() (dispatch.Updater, error)
}

// Update begins again if the child ends, since that says nothing about the node.
func (u *updater) Update(ctx context.Context, request dispatch.UpdateRequest) error {
	u.mutex.Lock()
	seen := u.latest
	u.mutex.Unlock()
	for try := 1; ; try++ {
		var err error
		if seen == nil || seen.session.traits.OwnRunner {
			seen, err = u.awaitListing(ctx)
		}
		if err != nil {
			return err
		}
		if !seen.session.traits.OwnRunner {
			shell, err := u.overSSH()
			if err != nil {
				return err
			}
			return shell.Update(ctx, request)
		}
		err = u.throughRunner(ctx, seen, request)
		if _, lost := errors.AsType[*lostError](err); !lost || try == updateTries {
			return err
		}
		if request.Output != nil {
			fmt.Fprintf(request.Output, "tidelog: %v, so the set-up begins again\n", err)
		}
	}
}

// awaitListing lists until that succeeds. A new provider object knows its nodes only after a listing.
func (u *updater) awaitListing(ctx context.Context) (*listing, error) {
	for pauses := retry.Doubling(time.Second, longestLook); ; {
		seen, err := u.listSince(ctx, time.Time{})
		if err == nil || pauses.Wait(ctx) != nil {
			return seen, err
		}
	}
}

func (u *updater) throughRunner(ctx context.Context, seen *listing, request dispatch.UpdateRequest) error {
	u.mutex.Lock()
	id, host := u.splitHost(request.Instance.ID)
	u.mutex.Unlock()
	if host > 0 {
		// A runner for a slice runs each command on all of its hosts.
		return nil
	}
	return setup.New(setup.Options{
		Config: u.options.Config, Tags: u.Provider,
		HeadIP: func(context.Context) (string, error) { return headAddress(seen) },
		Runner: func(config *clusteryaml.Config, output io.Writer) setup.Runner {
			return &runner{Provider: u.Provider, through: seen.session, output: output, opening: named{
				"node": id, "auth": config.Auth.JSON, "docker": config.Type(request.Instance.Type).DockerJSON,
			}}
		},
	}).Update(ctx, request)
}

func headAddress(seen *listing) (string, error) {
	for _, each := range seen.nodes {
		if each.Tags[raytags.Kind] == raytags.KindHead && each.works() && len(each.Addresses) > 0 {
			return each.Addresses[0], nil
		}
	}
	return "", errors.New("the provider lists no node tagged ray-node-type: head")
}

// runner is a [setup.Runner].
type runner struct {
	*Provider
	through *session
	output  io.Writer
	opening named
	// update is its number in the child, or 0 while it has none.
	update int
}

// Knock makes the provider's runner, which may fail until the node has booted.
func (r *runner) Knock(ctx context.Context) error {
	var err error
	if r.update == 0 {
		r.mutex.Lock()
		r.lastUpdate++
		r.update = r.lastUpdate
		r.mutex.Unlock()
		err = r.call(ctx, "open", r.opening, nil)
	}
	if err == nil {
		err = r.call(ctx, "knock", named{}, nil)
	}
	if err != nil {
		_ = r.Close()
	}
	if lost, ok := errors.AsType[*lostError](err); ok {
		return &setup.RefusedError{Reason: lost.Error(), Cause: lost}
	}
	return err
}

// call sets no limit, as exceeding one would replace the child and fail every node's update. The updater's deadlines
// end a command.
func (r *runner) call(ctx context.Context, op string, args named, result any) error {
	args["update"] = r.update
	return r.through.do(ctx, call{op: op, args: args, result: result, output: r.output})
}

func (r *runner) Run(ctx context.Context, phase setup.Phase, command string, overrides json.RawMessage) error {
	switch phase {
	case setup.Chore:
		return r.call(ctx, "run_on_host", named{"command": command}, nil)
	case setup.Initialization:
		return r.call(ctx, "initialize", named{"command": command}, nil)
	case setup.Installation:
		return r.call(ctx, "set_up", named{"command": command}, nil)
	default:
		return r.call(ctx, "start", named{"command": command, "variables": overrides}, nil)
	}
}

func (r *runner) Copy(ctx context.Context, transfer setup.Transfer) error {
	return r.call(ctx, "copy", named{
		"source": transfer.Source, "target": transfer.Target,
		"exclude": transfer.Exclude, "filters": transfer.IgnoreFiles,
	}, nil)
}

func (r *runner) Prepare(ctx context.Context, mounts map[string]string, synced bool) (anew bool, err error) {
	err = r.call(ctx, "prepare", named{"mounts": mounts, "synced": synced}, &anew)
	return anew, err
}

// Close ends the command that is running.
func (r *runner) Close() error {
	if r.update == 0 {
		return nil
	}
	closing := call{op: "close_update", args: named{"update": r.update}, limit: r.options.Patience}
	r.update = 0
	go func() { _ = r.through.do(r.ctx, closing) }()
	return nil
}
