package providers

import (
	"context"
	"sync/atomic"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/adapters/providers/onprem"
	"github.com/tidelog/tidelog/adapters/providers/pods"
	"github.com/tidelog/tidelog/adapters/providers/process"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/events"
)

func connectAWS(ctx context.Context, site Site, config func() *clusteryaml.Config) (Ports, error) {
	provider, err := aws.New(ctx, aws.Options{Config: config})
	if err != nil {
		return Ports{}, err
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
	client, err := ssh.New(ssh.Options{Config: completed.Load, DataDir: site.DataDir})
	if err != nil {
		return Ports{}, err
	}
	return Ports{Provider: provider, Updater: client.Updater(provider), complete: complete}, nil
}

func connectOnPremises(ctx context.Context, site Site, config func() *clusteryaml.Config) (Ports, error) {
	client, err := ssh.New(ssh.Options{Config: config, DataDir: site.DataDir})
	if err != nil {
		return Ports{}, err
	}
	provider, err := onprem.New(onprem.Options{
		Config: config, DataDir: site.DataDir, Remote: client,
		Warn: func(message string) { site.Logger.Warn().Msg(message) },
	})
	if err != nil {
		return Ports{}, err
	}
	go provider.Run(ctx)
	return Ports{Provider: provider, Updater: client.Updater(provider)}, nil
}

func connectPods(ctx context.Context, _ Site, config func() *clusteryaml.Config) (Ports, error) {
	provider, err := pods.New(pods.Options{Config: config})
	if err != nil {
		return Ports{}, err
	}
	context.AfterFunc(ctx, func() { _ = provider.Close() })
	return Ports{Provider: provider, Updater: provider.Updater(), inPod: provider.HistoryWarning}, nil
}

func connectProcess(_ context.Context, site Site, config func() *clusteryaml.Config) (Ports, error) {
	provider, err := process.New(process.Options{Config: config, DataDir: site.DataDir, RayAddress: site.RayAddress})
	return Ports{Provider: provider}, err
}

func connectNothing(context.Context, Site, func() *clusteryaml.Config) (Ports, error) {
	return Ports{}, nil
}
