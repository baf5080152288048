// Package ssh sets nodes up through the system's OpenSSH and rsync, so that the user's ssh config applies. A host's key
// is trusted at the first successful login, and pinned from then on.
//
// Each set-up has one login, up to four child processes and about ten file descriptors, so max_concurrent_updates
// bounds them all.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Options configure a Client. All are required.
type Options struct {
	// Config returns the current good config.
	Config func() *clusteryaml.Config
	// DataDir is the daemon's data directory. Host keys and open connections live in its folder "ssh".
	DataDir string
}

// Fleet is the provider whose instances are set up.
type Fleet interface {
	// List is that of [dispatch.Provider]. It gives the head's address, and tells which host keys are still needed.
	List(ctx context.Context) ([]events.Instance, error)
	// Tags returns an instance's tags, under Ray's names.
	Tags(ctx context.Context, instanceID string) (map[string]string, error)
	// SetTags lays tags over those that the instance has.
	SetTags(ctx context.Context, instanceID string, tags map[string]string) error
}

// Client logs in to a cluster's machines. Only one may use a data directory at a time.
type Client struct {
	config   func() *clusteryaml.Config
	pins     *pins
	sessions string
}

// New returns a client, or an error if the config needs ssh and the machine lacks it.
func New(options Options) (*Client, error) {
	if _, err := exec.LookPath("ssh"); err != nil && options.Config().Policy.Updaters {
		return nil, errors.New("ssh is not on PATH: install the OpenSSH client on the head")
	}
	root, err := filepath.Abs(filepath.Join(options.DataDir, "ssh"))
	if err != nil {
		return nil, err
	}
	c := &Client{
		config:   options.Config,
		pins:     &pins{dir: filepath.Join(root, "host-keys")},
		sessions: filepath.Join(root, "sessions"),
	}
	// A killed daemon leaves its sessions' folders behind.
	err = errors.Join(os.RemoveAll(c.sessions), os.MkdirAll(c.sessions, 0o700), os.MkdirAll(c.pins.dir, 0o700))
	if err != nil {
		return nil, fmt.Errorf("preparing the folder for host keys: %w", err)
	}
	return c, nil
}

// Updater returns the updater for a fleet's instances.
func (c *Client) Updater(fleet Fleet) dispatch.Updater {
	return setup.New(setup.Options{
		Config: c.config,
		Tags:   fleet,
		HeadIP: newSurvey(c, fleet).headIP,
		Connect: func(request dispatch.UpdateRequest) (setup.Transport, error) {
			if c.config().Dialect.ListedHosts {
				return c.open(request.Instance, c.pins.ofHost(request.Instance.ID))
			}
			return c.open(request.Instance, c.pins.begin(request.Instance, request.Node))
		},
	})
}

// Probe makes one try to run a command on a listed host.
func (c *Client) Probe(ctx context.Context, instance events.Instance) error {
	s, err := c.open(instance, c.pins.ofHost(instance.ID))
	if err != nil {
		return err
	}
	defer s.Close()
	return setup.Probe(ctx, s, c.config())
}

// StopRay stops Ray on a listed host. It reports whether the host was reached, and succeeds once no Ray runs there. If
// onlyOf is a head's address, a Ray that was not started for it is spared.
func (c *Client) StopRay(ctx context.Context, instance events.Instance, onlyOf string) (reached bool, err error) {
	s, err := c.open(instance, c.pins.ofHost(instance.ID))
	if err != nil {
		return false, err
	}
	defer s.Close()
	if err := setup.Probe(ctx, s, c.config()); err != nil {
		return false, err
	}
	return true, setup.StopRay(ctx, s, setup.StopOptions{Config: c.config(), Type: instance.Type, OnlyOf: onlyOf})
}
