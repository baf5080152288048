package providers

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/adapters/providers/onprem"
	"github.com/tidelog/tidelog/adapters/providers/pods"
	"github.com/tidelog/tidelog/adapters/providers/process"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// drivers makes the ports of a cluster that a file describes. It implements table.Drivers. Its ctx ends with the loop.
type drivers struct {
	ctx    context.Context
	site   Site
	config func() *clusteryaml.Config
	// path is the config file's. revised asks for the policy to be completed again.
	path    string
	revised func()
	ports   Ports
}

func (d *drivers) warn(message string) { d.site.Logger.Warn().Msg(message) }

func (d *drivers) AWS() error {
	provider, err := aws.New(d.ctx, aws.Options{Config: d.config, Warn: d.warn})
	if err != nil {
		return err
	}
	// The updater gets the completed config, so that a worker declares the resources that it was launched for.
	var completed atomic.Pointer[clusteryaml.Config]
	completed.Store(d.config())
	complete := func(ctx context.Context, config *clusteryaml.Config) (events.Policy, error) {
		policy, err := provider.Complete(ctx, config)
		withPolicy := *config
		withPolicy.Policy = policy
		completed.Store(&withPolicy)
		return policy, err
	}
	client, err := ssh.New(ssh.Options{Config: completed.Load, DataDir: d.site.DataDir})
	if err != nil {
		return err
	}
	d.ports = Ports{Provider: provider, Updater: client.Updater(provider), complete: complete}
	return nil
}

func (d *drivers) OnPremises() error {
	client, err := ssh.New(ssh.Options{Config: d.config, DataDir: d.site.DataDir})
	if err != nil {
		return err
	}
	provider, err := onprem.New(onprem.Options{
		Config: d.config, DataDir: d.site.DataDir, Remote: client, Warn: d.warn,
	})
	if err != nil {
		return err
	}
	go provider.Run(d.ctx)
	d.ports = Ports{Provider: provider, Updater: client.Updater(provider)}
	return nil
}

func (d *drivers) Pods() error {
	provider, err := pods.New(pods.Options{Config: d.config})
	if err != nil {
		return err
	}
	context.AfterFunc(d.ctx, func() { _ = provider.Close() })
	d.ports = Ports{Provider: provider, Updater: provider.Updater(), inPod: provider.HistoryWarning}
	return nil
}

func (d *drivers) Processes() error {
	provider, err := process.New(process.Options{
		Config: d.config, DataDir: d.site.DataDir, RayAddress: d.site.RayAddress, RayUsesToken: d.site.RayUsesToken,
	})
	d.ports = Ports{Provider: provider}
	return err
}

func (d *drivers) Python() error {
	provider, err := python.New(d.ctx, python.Options{
		Config: d.config, ConfigPath: d.path, DataDir: d.site.DataDir, Warn: d.warn, Revised: d.revised,
	})
	if err != nil {
		return err
	}
	// A head needs no ssh if its provider has a command runner.
	overSSH := sync.OnceValues(func() (dispatch.Updater, error) {
		client, err := ssh.New(ssh.Options{Config: d.config, DataDir: d.site.DataDir})
		if err != nil {
			return nil, err
		}
		return client.Updater(provider), nil
	})
	d.ports = Ports{Provider: provider, Updater: provider.Updater(overSSH), complete: provider.Complete}
	return nil
}

func (*drivers) Nothing() error { return nil }
