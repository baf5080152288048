package daemon

import (
	"context"
	"errors"
	"os"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// A cluster is where the policy comes from, and the way to the machines.
type cluster interface {
	// policy returns the latest good policy.
	policy() events.Policy
	// connect makes the provider. It is called with the data directory locked, and ctx ends with the loop.
	connect(ctx context.Context, options Options) (fleet, error)
	// watch reports edits until ctx ends.
	watch(ctx context.Context, changed func(events.Policy), rejected func(error))
	// redact removes the recipe's secrets from a text.
	redact(text string) string
}

// A fleet is the ports to a cluster's machines. Either may be nil, as dispatch.Options says.
type fleet struct {
	provider dispatch.Provider
	updater  dispatch.Updater
	// complete, if set, adds to a config's policy what only the provider knows. With an error, the
	// policy is used as it is, and complete is called again later.
	complete func(context.Context, *clusteryaml.Config) (events.Policy, error)
}

func openCluster(ctx context.Context, options Options) (cluster, error) {
	var (
		opened cluster
		err    error
	)
	if options.KubeRay != "" {
		opened, err = openKubeRay(ctx, options)
	} else {
		opened, err = openFile(options)
	}
	switch {
	case !options.Observe:
		return opened, err
	case options.ConfigPath == "" && errors.Is(err, errNoConfig):
		environment, err := clusteryaml.ReadEnvironment(os.Getenv)
		environment.Policy.Cluster = "ray"
		return observed{unconfigured{environment.Policy}}, err
	}
	return observed{opened}, err
}

// observed is a cluster that someone else sizes.
type observed struct{ cluster }

func watchOnly(policy events.Policy) events.Policy {
	policy.Provider, policy.ReadOnly, policy.Updaters = clusteryaml.ProviderReadOnly, true, false
	return policy
}

func (o observed) policy() events.Policy { return watchOnly(o.cluster.policy()) }

func (observed) connect(context.Context, Options) (fleet, error) { return fleet{}, nil }

func (o observed) watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	o.cluster.watch(ctx, func(policy events.Policy) { changed(watchOnly(policy)) }, rejected)
}

// unconfigured is a cluster of which only Ray tells.
type unconfigured struct{ defaults events.Policy }

func (u unconfigured) policy() events.Policy                                 { return u.defaults }
func (unconfigured) connect(context.Context, Options) (fleet, error)         { return fleet{}, nil }
func (unconfigured) watch(context.Context, func(events.Policy), func(error)) {}
func (unconfigured) redact(text string) string                               { return text }
