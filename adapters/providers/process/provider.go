// Package process is the provider whose workers are `ray start` processes on this machine.
//
// Each worker has a folder under the data directory, and runs in a session of its own, so it outlives the daemon and
// the next one finds it.
//
// Resources are only declared, so a type may have GPUs that the machine lacks. The package builds for macOS, but has
// been run only on Linux.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// keepEndedFor is how long an ended worker's folder stays, for its output and for repeats of its launch.
const keepEndedFor = 24 * time.Hour

// Options configure a Provider.
type Options struct {
	// Config returns the current config.
	Config func() *clusteryaml.Config
	// DataDir is the cluster's data directory. One provider at a time may use it.
	DataDir string
	// RayAddress is the host and port of the GCS that workers join.
	RayAddress string
	// RayUsesToken, if set, reports whether that GCS wants a token.
	RayUsesToken func() bool
}

// Provider starts and ends local workers.
type Provider struct {
	config    func() *clusteryaml.Config
	dir       string
	address   string
	usesToken func() bool
	// grace is how long a worker has between SIGTERM and SIGKILL.
	grace time.Duration
	// mu keeps a worker from being started twice, or started and ended at once.
	mu sync.Mutex
}

var _ dispatch.Provider = (*Provider)(nil)

// New returns a provider for the workers under the data directory.
func New(options Options) (*Provider, error) {
	host, port, err := net.SplitHostPort(options.RayAddress)
	if err != nil {
		return nil, fmt.Errorf("the Ray address %q is not HOST:PORT", options.RayAddress)
	}
	dir, err := filepath.Abs(filepath.Join(options.DataDir, "workers"))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := &Provider{
		config: options.Config, dir: dir, address: net.JoinHostPort(joinHost(host), port), grace: 10 * time.Second,
		usesToken: options.RayUsesToken,
	}
	return p, errors.Join(p.reclaim(), p.awaitCutOffStarts())
}

// awaitCutOffStarts waits until each locked worker has a pid or is unlocked. A child of a killed daemon can hold a lock
// for a moment and never become the worker, and later workers would wait for that one for ever.
func (p *Provider) awaitCutOffStarts() error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		ids, err := p.living()
		undecided := slices.ContainsFunc(ids, func(id string) bool { return !p.worker(id).has(pidFile) })
		if err != nil || !undecided || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// List returns the workers that run or have failed. They have no IP, since all share the head's.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	entries, err := os.ReadDir(p.dir)
	if err != nil {
		return nil, err
	}
	var instances []events.Instance
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !workerID.MatchString(entry.Name()) {
			continue
		}
		instance, err := p.inspect(p.worker(entry.Name()))
		if err != nil {
			return nil, err
		}
		if instance.State == events.InstanceRunning || instance.State == events.InstanceFailed {
			instances = append(instances, instance)
		}
	}
	return instances, nil
}

func (p *Provider) inspect(w worker) (events.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	instance, err := w.instance()
	if err == nil && instance.State == events.InstanceGone {
		if mark, err := os.Stat(w.file(endedFile)); err == nil && time.Since(mark.ModTime()) > keepEndedFor {
			_ = os.RemoveAll(w.dir)
		}
	}
	return instance, err
}

// Launch starts the workers that the request names and that have never run.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	var granted []events.Instance
	for index := range request.Count {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		instance, err := p.launchOne(request, p.worker(idOf(request.ID, index)))
		if err != nil {
			if len(granted) > 0 {
				break
			}
			return nil, err
		}
		granted = append(granted, instance)
	}
	return granted, nil
}

func (p *Provider) launchOne(request dispatch.LaunchRequest, w worker) (events.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if instance, err := w.instance(); err != nil || instance.State != neverStarted {
		return instance, err
	}
	command, err := rayStart(p.config(), request.Type, w.id, p.address)
	if err != nil {
		return events.Instance{}, err
	}
	if os.Getenv("RAY_AUTH_MODE") == "" && p.usesToken != nil && p.usesToken() {
		// A head can turn tokens on by itself, and a worker's mode must be the head's.
		command.Env = append(command.Env, "RAY_AUTH_MODE=token")
	}
	earlier, err := p.living()
	if err != nil {
		return events.Instance{}, err
	}
	born := birth{Type: request.Type, Launch: request.ID, StartedMS: time.Now().UnixMilli()}
	if err := w.start(born, command, earlier); err != nil {
		// Nothing was started, so the launch is settled, and the type backs off.
		return events.Instance{}, &events.Problem{
			Class: events.ProblemQuota, Code: "CannotStart", Message: err.Error(),
			Fix: "check this machine's free disk and its limits on processes and files",
		}
	}
	return born.instance(w.id), nil
}

func (p *Provider) living() ([]string, error) {
	entries, err := os.ReadDir(p.dir)
	var ids []string
	for _, entry := range entries {
		if alive, _ := p.worker(entry.Name()).alive(); alive && workerID.MatchString(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Terminate returns once the workers' processes are gone. A signal cannot be taken back, so a call that has begun
// goes on after ctx ends. If it failed instead, a worker that had just joined Ray would be kept while it was dying.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	const timeToDie = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.grace+timeToDie)
	defer cancel()
	errs := make([]error, len(instanceIDs))
	var calls sync.WaitGroup
	for i, id := range instanceIDs {
		if workerID.MatchString(id) {
			calls.Go(func() { errs[i] = p.terminate(ctx, p.worker(id)) })
		}
	}
	calls.Wait()
	return errors.Join(errs...)
}

func (p *Provider) terminate(ctx context.Context, w worker) error {
	p.mu.Lock()
	err := os.WriteFile(w.file(endedFile), nil, 0o600)
	p.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// A disk too full for the mark must not keep the worker alive.
	return errors.Join(err, w.stop(ctx, p.grace))
}

func (p *Provider) worker(id string) worker { return worker{id: id, dir: filepath.Join(p.dir, id)} }
