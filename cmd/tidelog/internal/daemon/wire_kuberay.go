package daemon

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/tidelog/tidelog/adapters/kuberay"
	"github.com/tidelog/tidelog/events"
)

// kubeRayCluster is a cluster that a RayCluster describes.
type kubeRayCluster struct {
	provider *kuberay.Provider
	current  atomic.Pointer[events.Policy]
}

func openKubeRay(ctx context.Context, options Options) (*kubeRayCluster, error) {
	namespace, name, _ := strings.Cut(options.KubeRay, "/")
	provider, err := kuberay.New(kuberay.Options{Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	policy, _, err := provider.Policy(ctx)
	c := &kubeRayCluster{provider: provider}
	c.current.Store(&policy)
	return c, err
}

func (c *kubeRayCluster) policy() events.Policy   { return *c.current.Load() }
func (*kubeRayCluster) redact(text string) string { return text }

func (c *kubeRayCluster) connect(context.Context, Options) (fleet, error) {
	return fleet{provider: c.provider}, nil
}

func (c *kubeRayCluster) watch(ctx context.Context, changed func(events.Policy), rejected func(error)) {
	c.provider.Watch(ctx, kuberay.WatchOptions{Current: c.policy(), Rejected: rejected, Changed: func(policy events.Policy, _ []string) {
		c.current.Store(&policy)
		changed(policy)
	}})
}
