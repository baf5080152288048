package daemon

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/kuberay"
	"github.com/tidelog/tidelog/events"
)

// kubeRayCluster is a cluster that a RayCluster describes.
type kubeRayCluster struct {
	provider *kuberay.Provider
	logger   zerolog.Logger
	current  atomic.Pointer[events.Policy]
}

func openKubeRay(ctx context.Context, options Options) (*kubeRayCluster, error) {
	environment, err := clusteryaml.ReadEnvironment(os.Getenv)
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
		policy, warnings, err := provider.Policy(ctx)
		c.accept(policy, warnings)
		return err
	})
}

func (c *kubeRayCluster) accept(policy events.Policy, warnings []string) {
	c.current.Store(&policy)
	for _, warning := range warnings {
		c.logger.Warn().Msg(warning)
	}
}

func (c *kubeRayCluster) policy() events.Policy   { return *c.current.Load() }
func (*kubeRayCluster) redact(text string) string { return text }

func (c *kubeRayCluster) connect(ctx context.Context, options Options) (fleet, error) {
	// A daemon that has stood by read its policy long ago.
	if policy, _, err := c.provider.Policy(ctx); err == nil {
		c.current.Store(&policy)
	}
	go warnOfLostHistory(ctx, options, c.provider.HistoryWarning)
	return fleet{provider: c.provider}, nil
}

func (c *kubeRayCluster) watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	c.provider.Watch(ctx, kuberay.WatchOptions{Current: c.policy(), Rejected: rejected, Changed: func(policy events.Policy, warnings []string) {
		c.accept(policy, warnings)
		changed(policy)
	}})
}

// outlastOutage repeats a call for as long as the API server is down or throttles it.
func outlastOutage(ctx context.Context, logger zerolog.Logger, call func() error) error {
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		err := call()
		problem, classified := errors.AsType[*events.Problem](err)
		if !classified || problem.Class != events.ProblemUnknown && problem.Class != events.ProblemThrottled || ctx.Err() != nil {
			return err
		}
		logger.Warn().Err(err).Msg("waiting for the API server")
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
