// Package providers reads a cluster's config, follows edits to it, and connects the ports to its machines.
package providers

import (
	"context"
	"errors"
	"os"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// Cluster supplies a cluster's policy, and connects to its machines.
type Cluster interface {
	// Settings returns the settings of the latest good config.
	Settings() Settings
	// StartsDaemonNow is Settings.StartsDaemon for the file as it is stored now, which Watch may not have reported
	// yet. It fails for a file that does not load, or must not replace the one in force.
	StartsDaemonNow() (bool, error)
	// Connect makes the ports. It is called with the data directory locked, and ctx ends with the loop.
	Connect(ctx context.Context, site Site) (Ports, error)
	// Watch reports edits until ctx ends.
	Watch(ctx context.Context, changed func(events.Policy), rejected func(error))
	// Redact removes from a text the secrets of the config, and of those before it.
	Redact(text string) string
}

// Settings are what the daemon reads of a config.
type Settings struct {
	Policy events.Policy
	Log    clusteryaml.LogSettings
	// OneMachine says that all of the cluster runs on the daemon's machine.
	OneMachine bool
	// Region is set for a cluster on AWS.
	Region string
	// StartsDaemon says that the head's start commands run a daemon like this one: an observer, or one that scales.
	StartsDaemon bool
}

// Site is where a daemon runs.
type Site struct {
	DataDir, RayAddress string
	// RayUsesToken, if set, reports whether the head wants a token.
	RayUsesToken func() bool
	Logger       zerolog.Logger
}

// Ports are a cluster's provider and updater. Either may be nil, as dispatch.Options says.
type Ports struct {
	Provider dispatch.Provider
	Updater  dispatch.Updater

	// complete, if set, adds to a config's policy what only the provider knows. With an error, the
	// policy is used as it is, and complete is called again later.
	complete func(context.Context, *clusteryaml.Config) (events.Policy, error)
	// inPod, if set, says why a directory would not outlive the daemon's pod.
	inPod func(ctx context.Context, dir string) (string, error)
	// inDocker says that the config has Ray run in containers.
	inDocker bool
}

// Options name a cluster.
type Options struct {
	// ConfigPath is "" for the default. KubeRay, as NAMESPACE/NAME, takes its place.
	ConfigPath, KubeRay string
	// Observe says that something else sizes the cluster.
	Observe bool
	// CrashedIn is the data directory of a daemon that has crashed. Its last good config is used if the file now holds
	// an edit that would be refused.
	CrashedIn string
	Logger    zerolog.Logger
}

// Open reads a cluster's config.
func Open(ctx context.Context, options Options) (Cluster, error) {
	var (
		opened Cluster
		err    error
	)
	if options.KubeRay != "" {
		opened, err = openKubeRay(ctx, options)
	} else {
		opened, err = openFile(ctx, options)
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
type observed struct{ Cluster }

func watchOnly(policy events.Policy) events.Policy {
	policy.Provider, policy.ReadOnly, policy.Updaters = table.ReadOnly, true, false
	return policy
}

func (o observed) Settings() Settings {
	settings := o.Cluster.Settings()
	// An observer is a trial, and may have no config in which to accept the loss of its history.
	settings.Log.Ephemeral = true
	settings.Policy = watchOnly(settings.Policy)
	return settings
}

func (observed) Connect(context.Context, Site) (Ports, error) { return Ports{}, nil }

func (o observed) Watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	o.Cluster.Watch(ctx, func(policy events.Policy) { changed(watchOnly(policy)) }, rejected)
}

// unconfigured is an observed cluster that has no config file.
type unconfigured struct{ defaults events.Policy }

func (u unconfigured) Settings() Settings                                    { return Settings{Policy: u.defaults} }
func (unconfigured) StartsDaemonNow() (bool, error)                          { return false, nil }
func (unconfigured) Connect(context.Context, Site) (Ports, error)            { return Ports{}, nil }
func (unconfigured) Watch(context.Context, func(events.Policy), func(error)) {}
func (unconfigured) Redact(text string) string                               { return text }
