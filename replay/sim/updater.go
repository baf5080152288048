package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const forever = 100 * longestStory

// An update is one run of the updater.
type update struct {
	*cloud
	request dispatch.UpdateRequest
	machine *machine
}

func (c *cloud) Update(ctx context.Context, request dispatch.UpdateRequest) error {
	m := c.byID[request.Instance.ID]
	if m == nil {
		c.fail("%s was updated, and is no worker", request.Instance.ID)
		return errors.New("there is no such worker")
	}
	begun, u := c.beginUpdate(m, request), update{c, request, m}
	if err := u.step(ctx, "ssh", "up 0 min", time.Second); err != nil || request.Mode == events.UpdateSync {
		return err
	}
	if request.Mode != events.UpdateRecover {
		if err := u.install(ctx); err != nil {
			return err
		}
	}
	if !request.NoRestart && (request.InUse == nil || !request.InUse()) {
		// The start commands stop Ray first, so no work lands between the question and the end.
		c.checkWorkMayEnd(begun)
		c.ray.kill(m)
		if err := u.step(ctx, "worker_start_ray_commands[0]", "Ray runtime started.", time.Second); err != nil {
			return err
		}
		c.ray.start(m)
	}
	m.SetUp = true
	return nil
}

func (u update) install(ctx context.Context) error {
	const name = "worker_setup_commands[0]"
	switch nodeType := u.machine.Type; {
	case u.strikes(setupHangs, nodeType) != nil:
		return u.step(ctx, name, "Waiting for cache lock: Could not get lock /var/lib/dpkg/lock-frontend", forever)
	case u.strikes(setupFails, nodeType) != nil:
		err := u.step(ctx, name, "bash: pipp: command not found", time.Second)
		return errors.Join(err, errors.New(name+" failed with exit status 127"))
	default:
		return u.step(ctx, name, "Successfully installed ray", u.scenario.kinds[nodeType].setup)
	}
}

func (u update) step(ctx context.Context, name, output string, length time.Duration) error {
	u.request.Step(name)
	fmt.Fprintln(u.request.Output, output)
	err := u.clock.sleep(ctx, length)
	if err == nil && u.machine.State != events.InstanceRunning {
		// A connection to a machine that is gone times out, and is not refused.
		err = u.clock.sleep(ctx, forever)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
