package daemon

import (
	"context"
	"sync/atomic"

	"github.com/tidelog/tidelog/adapters/aws"
	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/events"
)

func connectAWS(ctx context.Context, options Options, config func() *clusteryaml.Config) (fleet, error) {
	provider, err := aws.New(ctx, aws.Options{Config: config})
	if err != nil {
		return fleet{}, err
	}
	// The updater gets the completed config, so that a worker declares the resources that it was launched for.
	var completed atomic.Pointer[clusteryaml.Config]
	completed.Store(config())
	complete := func(ctx context.Context, config *clusteryaml.Config) (events.Policy, error) {
		policy, err := provider.Complete(ctx, config)
		withPolicy := *config
		withPolicy.Policy = policy
		completed.Store(&withPolicy)
		return policy, err
	}
	client, err := ssh.New(ssh.Options{Config: completed.Load, DataDir: options.Store.DataDir})
	if err != nil {
		return fleet{}, err
	}
	return fleet{provider: provider, updater: client.Updater(provider), complete: complete}, nil
}
