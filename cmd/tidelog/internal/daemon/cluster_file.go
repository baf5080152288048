package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

var errNoConfig = errors.New("no config was named, and ~/ray_bootstrap_config.yaml, which `ray up` leaves on the head, is not there: run `tidelog run CONFIG`")

// fileCluster is a cluster that Ray's YAML describes.
type fileCluster struct {
	path    string
	loading clusteryaml.Options
	logger  zerolog.Logger
	config  atomic.Pointer[clusteryaml.Config]

	// mutex guards the rest, and keeps policies in the order of their configs.
	mutex     sync.Mutex
	dataDir   string
	complete  func(context.Context, *clusteryaml.Config) (events.Policy, error)
	completed events.Policy
	// incomplete says that the provider could not complete the policy.
	incomplete bool
}

func openFile(options Options) (*fileCluster, error) {
	c := &fileCluster{path: options.ConfigPath, loading: clusteryaml.Options{Offline: options.Observe}, logger: options.Logger}
	if c.path == "" {
		home, _ := os.UserHomeDir()
		c.path = filepath.Join(home, "ray_bootstrap_config.yaml")
		if _, err := os.Stat(c.path); errors.Is(err, os.ErrNotExist) {
			return nil, errNoConfig
		}
	}
	config, err := clusteryaml.Load(c.path, c.loading)
	switch {
	case err != nil && options.Observe && options.ConfigPath == "":
		c.logger.Warn().Err(err).Msg("observing without a config")
		return nil, errNoConfig
	case err != nil:
		return nil, err
	case !options.Observe:
		if err := config.Drivable(); err != nil {
			return nil, fmt.Errorf("%s: %w", c.path, err)
		}
	}
	c.config.Store(config)
	c.completed = config.Policy
	return c, nil
}

func (c *fileCluster) policy() events.Policy {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.completed
}

func (c *fileCluster) redact(text string) string { return c.config.Load().Redact(text) }

func (c *fileCluster) connect(ctx context.Context, options Options) (fleet, error) {
	var (
		made fleet
		err  error
	)
	switch c.config.Load().Policy.Provider {
	case clusteryaml.ProviderProcess:
		made, err = connectProcess(options, c.config.Load)
	case clusteryaml.ProviderAWS:
		made, err = connectAWS(ctx, options, c.config.Load)
	case clusteryaml.ProviderLocal:
		made, err = connectOnPremises(ctx, options, c.config.Load)
	case clusteryaml.ProviderKubernetes:
		made, err = connectPods(ctx, options, c.config.Load)
	}
	if err != nil {
		return fleet{}, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dataDir, c.complete = options.Store.DataDir, made.complete
	c.take(ctx, c.config.Load())
	return made, nil
}

// take puts a config in force.
func (c *fileCluster) take(ctx context.Context, config *clusteryaml.Config) {
	for _, warning := range config.Warnings {
		c.logger.Warn().Msg(config.Redact(warning.String()))
	}
	if c.dataDir != "" {
		// The log names the recipe by its hash. This is where an operator can look it up.
		path := filepath.Join(c.dataDir, "recipes", config.Policy.RecipeHash+".json")
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, config.RecipeJSON(), 0o600)); err != nil {
			c.logger.Warn().Err(err).Msg("the recipe was not saved")
		}
	}
	c.completePolicy(ctx, config)
	c.config.Store(config)
}

func (c *fileCluster) completePolicy(ctx context.Context, config *clusteryaml.Config) {
	c.completed, c.incomplete = config.Policy, false
	if c.complete == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	policy, err := c.complete(ctx, config)
	if len(policy.Types) > 0 {
		c.completed = policy
	}
	if c.incomplete = err != nil; c.incomplete {
		c.logger.Warn().Msg("node types' resources could not be filled in: " + config.Redact(err.Error()))
	}
}

func (c *fileCluster) watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	var broken atomic.Bool
	go clusteryaml.Watch(ctx, clusteryaml.WatchOptions{
		Path: c.path, Options: c.loading, Current: c.config.Load(),
		Rejected: func(err error) {
			broken.Store(true)
			rejected(err)
		},
		Changed: func(config *clusteryaml.Config) {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			broken.Store(false)
			c.take(ctx, config)
			changed(c.completed)
		},
	})
	for pause := 10 * time.Second; ; pause = min(2*pause, 5*time.Minute) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		c.mutex.Lock()
		// A new policy would clear the report of a broken edit.
		if c.incomplete && !broken.Load() {
			c.completePolicy(ctx, c.config.Load())
			changed(c.completed)
		}
		c.mutex.Unlock()
	}
}
