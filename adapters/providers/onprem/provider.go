// Package onprem is the provider for provider.type: local, a fixed list of hosts that are always on. To launch is to
// claim a host that answers, and to terminate is to stop Ray on it and give it back. That ends every raylet of the SSH
// user, who must therefore run no other Ray on a listed host.
//
// It has been tested with real OpenSSH, rsync and Ray, on Linux hosts in network namespaces of one machine.
package onprem

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// Remote reaches the hosts. An instance's ID is its entry in worker_ips. Errors must hold nothing from the recipe.
type Remote interface {
	// Probe makes one try to run a command on a host.
	Probe(ctx context.Context, host events.Instance) error
	// StopRay reports whether the host was reached, and succeeds once no Ray runs there.
	// If onlyOf is a head's address, a Ray that was not started for that head is spared.
	StopRay(ctx context.Context, host events.Instance, onlyOf string) (reached bool, err error)
}

// Options configure a Provider. Config, DataDir and Remote are required.
type Options struct {
	// Config returns the current good config.
	Config func() *clusteryaml.Config
	// DataDir is the daemon's data directory, which gets the copy of the state that outlasts a reboot.
	DataDir string
	Remote  Remote
	// RayDir holds Ray's own state file. It defaults to Ray's temporary directory, usually /tmp/ray.
	RayDir string
	// Lookup resolves a host's name. It defaults to the system's resolver.
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	// Warn takes what an operator should know and no call returns, such as a host that does not answer.
	Warn func(message string)
}

// Provider is a [dispatch.Provider] that also keeps its hosts' tags. The daemon must also call [Provider.Run].
type Provider struct {
	config    func() *clusteryaml.Config
	remote    Remote
	warn      func(string)
	store     *store
	addresses *addresses
	health    *health
	launching *semaphore.Weighted
}

// New returns a provider. It contacts no host and leaves Ray's state file as it is.
func New(options Options) (*Provider, error) {
	config := options.Config()
	if strings.ContainsAny(config.Policy.Cluster, "/\x00") {
		return nil, fmt.Errorf("cluster_name %q cannot be part of the name of Ray's state file: "+
			"leave out the slash", config.Policy.Cluster)
	}
	if options.Lookup == nil {
		options.Lookup = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	return &Provider{
		config: options.Config, remote: options.Remote, warn: options.Warn,
		store:     newStore(cmp.Or(options.RayDir, rayTempDir()), options.DataDir, options.Config),
		addresses: &addresses{lookup: options.Lookup, known: map[string]address{}},
		health:    &health{hosts: map[string]failure{}},
		launching: semaphore.NewWeighted(1),
	}, nil
}

func rayTempDir() string {
	dir := os.Getenv("RAY_TMPDIR")
	if dir == "" && runtime.GOOS == "linux" {
		dir = os.Getenv("TMPDIR")
	}
	return filepath.Join(cmp.Or(dir, "/tmp"), "ray")
}

// List returns the head and the claimed hosts, and as gone those that were given back.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	hosts, err := p.store.read(ctx)
	if err != nil {
		return nil, err
	}
	neverUsed := func(name string) bool { return !hosts[name].everUsed() }
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(hosts)), neverUsed)
	instances := p.instances(ctx, hosts, names)
	// A lookup that was cut off would show as a change of address.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return instances, nil
}

func (p *Provider) instances(ctx context.Context, hosts state, names []string) []events.Instance {
	listed, ips := p.config().Provider.WorkerIPs, p.addresses.of(ctx, names)
	instances := make([]events.Instance, len(names))
	for i, name := range names {
		host := hosts[name]
		instance := raytags.Instance(name, host.Tags)
		instance.Type, instance.IP, instance.State = table.LocalType, ips[name], events.InstanceRunning
		instance.StartedMS, _ = strconv.ParseInt(host.Tags[startedTag], 10, 64)
		switch {
		case host.State != running:
			instance.State = events.InstanceGone
		case instance.Role == events.RoleWorker && !slices.Contains(listed, name):
			instance.Delisted = true
		}
		instances[i] = instance
	}
	return instances
}

// Tags returns a claimed host's tags.
func (p *Provider) Tags(ctx context.Context, instanceID string) (map[string]string, error) {
	hosts, err := p.store.read(ctx)
	if err != nil {
		return nil, err
	}
	if hosts[instanceID].State != running {
		return nil, notInUse(instanceID)
	}
	return hosts[instanceID].Tags, nil
}

// SetTags lays tags over those of a claimed host.
func (p *Provider) SetTags(ctx context.Context, instanceID string, tags map[string]string) error {
	return p.store.change(ctx, func(hosts state) error {
		if hosts[instanceID].State != running {
			return notInUse(instanceID)
		}
		maps.Copy(hosts[instanceID].Tags, tags)
		return nil
	})
}

func notInUse(name string) error { return fmt.Errorf("host %q is not in use by the cluster", name) }
