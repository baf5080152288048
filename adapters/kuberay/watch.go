package kuberay

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/events"
)

// Policy reads the RayCluster and derives its policy. A failure to read it wraps an *events.Problem;
// any other error is the RayCluster's own fault.
func (p *Provider) Policy(ctx context.Context) (policy events.Policy, warnings []string, err error) {
	data, err := p.client.Get(ctx, kube.RayClusters, p.name)
	if err == nil {
		policy, warnings, err = derive(data, p.defaults)
	}
	if err != nil {
		err = fmt.Errorf("RayCluster %s/%s: %w", p.client.Namespace, p.name, err)
	}
	return policy, warnings, err
}

// WatchOptions say whom to tell of edits.
type WatchOptions struct {
	// Current is the policy in force.
	Current events.Policy
	// Interval defaults to two seconds.
	Interval time.Duration
	// Changed gets each new policy, and the old one again when a broken edit is undone.
	Changed func(policy events.Policy, warnings []string)
	// Rejected gets each broken edit once. The last good policy stays in force.
	Rejected func(err error)
}

// Watch follows edits until the context ends. It polls, as the operator's role allows no watch on a
// RayCluster. An outage is no edit: List reports it.
func (p *Provider) Watch(ctx context.Context, options WatchOptions) {
	current, rejection := options.Current, ""
	for sleep(ctx, cmp.Or(options.Interval, 2*time.Second)) == nil {
		data, err := p.client.Get(ctx, kube.RayClusters, p.name)
		if err != nil {
			continue
		}
		policy, warnings, err := derive(data, p.defaults)
		switch {
		case err != nil && err.Error() != rejection:
			rejection = err.Error()
			options.Rejected(fmt.Errorf("RayCluster %s/%s: %w", p.client.Namespace, p.name, err))
		case err == nil && (rejection != "" || !reflect.DeepEqual(policy, current)):
			current, rejection = policy, ""
			options.Changed(policy, warnings)
		}
	}
}
