package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/events"
)

var errNoConfig = errors.New("no config was named, and ~/ray_bootstrap_config.yaml, " +
	"which `ray up` leaves on the head, is not there: run `tidelog run CONFIG`")

// fileCluster is a cluster that Ray's YAML describes.
type fileCluster struct {
	recipes
	path     string
	loading  clusteryaml.Options
	logger   zerolog.Logger
	config   atomic.Pointer[clusteryaml.Config]
	settings atomic.Pointer[Settings]
	// revised holds a token when the provider would complete the policy differently.
	revised chan struct{}

	// mutex guards the rest, and keeps policies in the order of their configs.
	mutex    sync.Mutex
	dataDir  string
	complete func(context.Context, *clusteryaml.Config) (events.Policy, error)
	// incomplete says that the provider could not complete the policy.
	incomplete bool
}

func openFile(ctx context.Context, options Options) (*fileCluster, error) {
	c := &fileCluster{
		path: options.ConfigPath, logger: options.Logger, revised: make(chan struct{}, 1),
		loading: clusteryaml.Options{Offline: options.Observe, Observe: options.Observe},
	}
	if c.path == "" {
		home, _ := os.UserHomeDir()
		c.path = filepath.Join(home, "ray_bootstrap_config.yaml")
		if _, err := os.Stat(c.path); errors.Is(err, os.ErrNotExist) {
			return nil, errNoConfig
		}
	}
	config, err := c.load(options.CrashedIn)
	switch {
	case err != nil && options.Observe && options.ConfigPath == "":
		c.logger.Warn().Err(err).Msg("observing without a config")
		return nil, errNoConfig
	case err != nil:
		return nil, err
	case !options.Observe && config.Drivable() != nil:
		return nil, fmt.Errorf("%s: %w", c.path, config.Drivable())
	}
	// After a crash it is better to run, and to show the fault in `status`.
	if options.CrashedIn == "" {
		if err := c.checkPython(ctx, config); err != nil {
			return nil, err
		}
	}
	c.remember(config)
	c.config.Store(config)
	c.publish(config, config.Policy)
	return c, nil
}

func (c *fileCluster) load(crashedIn string) (*clusteryaml.Config, error) {
	config, err := clusteryaml.Load(c.path, c.loading)
	if crashedIn == "" {
		return config, err
	}
	last, lastErr := clusteryaml.Load(filepath.Join(crashedIn, recipesDir, lastGood), c.loading)
	if lastErr == nil && (err != nil || last.CheckSuccessor(config) != nil) {
		return last, nil
	}
	return config, err
}

// checkPython finds a provider class that cannot be imported before a running daemon or child is replaced for it.
func (c *fileCluster) checkPython(ctx context.Context, config *clusteryaml.Config) error {
	inForce := c.config.Load()
	if !config.Dialect.Python || c.loading.Observe || inForce != nil && inForce.Python == config.Python {
		return nil
	}
	if err := python.Check(ctx, config, c.path); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	return nil
}

func (c *fileCluster) Settings() Settings { return *c.settings.Load() }

func (c *fileCluster) StartsDaemonNow() (bool, error) {
	inForce := c.config.Load()
	data, err := clusteryaml.ReadFile(c.path)
	if err != nil || bytes.Equal(data, inForce.Text()) {
		return inForce.StartsDaemon(c.loading.Observe), err
	}
	stored, err := clusteryaml.Parse(c.path, data, c.loading)
	if err != nil {
		return false, err
	}
	return stored.StartsDaemon(c.loading.Observe), inForce.CheckSuccessor(stored)
}

func (c *fileCluster) publish(config *clusteryaml.Config, policy events.Policy) {
	settings := &Settings{Policy: policy, Log: config.Log, OneMachine: config.Dialect.Processes}
	settings.StartsDaemon = config.StartsDaemon(c.loading.Observe)
	if config.Dialect.EC2 {
		settings.Region = config.Provider.Region
	}
	c.settings.Store(settings)
}

func (c *fileCluster) Connect(ctx context.Context, site Site) (Ports, error) {
	config := c.config.Load()
	made := &drivers{ctx: ctx, site: site, config: c.config.Load, path: c.path, revised: c.revise}
	if err := config.Dialect.Connect(made); err != nil {
		return Ports{}, err
	}
	ports := made.ports
	ports.inDocker = slices.ContainsFunc(config.Types, func(t clusteryaml.NodeRecipe) bool { return t.Docker != nil })
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dataDir, c.complete = site.DataDir, ports.complete
	c.take(ctx, c.config.Load())
	return ports, nil
}

func (c *fileCluster) revise() {
	select {
	case c.revised <- struct{}{}:
	default:
	}
}

// take puts a config in force.
func (c *fileCluster) take(ctx context.Context, config *clusteryaml.Config) {
	if c.dataDir != "" {
		if err := c.save(c.dataDir, config); err != nil {
			c.logger.Warn().Err(err).Msg("the recipe was not saved")
		}
	}
	c.remember(config)
	for _, warning := range config.Warnings {
		c.logger.Warn().Msg(c.Redact(warning.String()))
	}
	c.completePolicy(ctx, config)
	c.config.Store(config)
}

func (c *fileCluster) completePolicy(ctx context.Context, config *clusteryaml.Config) {
	if c.complete == nil {
		c.publish(config, config.Policy)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	policy, err := c.complete(ctx, config)
	if len(policy.Types) == 0 {
		policy = config.Policy
	}
	c.publish(config, policy)
	c.incomplete = err != nil
	if c.incomplete {
		c.logger.Warn().Msg("node types' resources could not be filled in: " + c.Redact(err.Error()))
	}
}

func (c *fileCluster) Watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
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
			err := c.checkPython(ctx, config)
			broken.Store(err != nil)
			if err != nil {
				rejected(err)
				return
			}
			c.take(ctx, config)
			changed(c.Settings().Policy)
		},
	})
	completeAgain := func(revised bool) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		// A new policy would clear the report of a broken edit.
		if (revised || c.incomplete) && !broken.Load() {
			c.completePolicy(ctx, c.config.Load())
			changed(c.Settings().Policy)
		}
	}
	go func() {
		for pauses := retry.Doubling(10*time.Second, 5*time.Minute); pauses.Wait(ctx) == nil; {
			completeAgain(false)
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.revised:
			completeAgain(true)
		}
	}
}
