package providers

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// kubeRayCluster is a cluster that a RayCluster describes.
type kubeRayCluster struct {
	provider *kuberay.Provider
	logger   zerolog.Logger
	current  atomic.Pointer[kuberay.Config]
}

func openKubeRay(ctx context.Context, options Options) (*kubeRayCluster, error) {
	environment, err := clusteryaml.ReadEnvironmentFor(table.KubeRay, os.Getenv)
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(options.KubeRay, "/")
	provider, err := kuberay.New(kuberay.Options{Namespace: namespace, Name: name, Defaults: &environment.Policy})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = provider.Close() })
	c := &kubeRayCluster{provider: provider, logger: options.Logger}
	return c, outlastOutage(ctx, c.logger, func() error {
		config, err := provider.Config(ctx)
		c.accept(config)
		return err
	})
}

func (c *kubeRayCluster) accept(config kuberay.Config) {
	c.current.Store(&config)
	for _, warning := range config.Warnings {
		c.logger.Warn().Msg(warning.Message)
	}
}

func (c *kubeRayCluster) Settings() Settings {
	config := c.current.Load()
	return Settings{Policy: config.Policy, Log: config.Log}
}

func (*kubeRayCluster) Redact(text string) string { return clusteryaml.Redact(text) }

func (c *kubeRayCluster) StartsDaemonNow() (bool, error) { return false, nil }

func (c *kubeRayCluster) Connect(ctx context.Context, _ Site) (Ports, error) {
	// A daemon that has stood by read its policy long ago.
	if config, err := c.provider.Config(ctx); err == nil {
		c.current.Store(&config)
	}
	return Ports{Provider: c.provider, inPod: c.provider.HistoryWarning}, nil
}

func (c *kubeRayCluster) Watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	c.provider.Watch(ctx, kuberay.WatchOptions{
		Current: *c.current.Load(), Rejected: rejected,
		Changed: func(config kuberay.Config) {
			c.accept(config)
			changed(config.Policy)
		},
	})
}

// outlastOutage repeats a call for as long as the API server is down or throttles it.
func outlastOutage(ctx context.Context, logger zerolog.Logger, call func() error) error {
	pauses := retry.Doubling(time.Second, 30*time.Second)
	for {
		err := call()
		problem, classified := errors.AsType[*events.Problem](err)
		passing := classified && (problem.Class == events.ProblemUnknown || problem.Class == events.ProblemThrottled)
		if !passing || ctx.Err() != nil {
			return err
		}
		logger.Warn().Err(err).Msg("waiting for the API server")
		if err := pauses.Wait(ctx); err != nil {
			return err
		}
	}
}
