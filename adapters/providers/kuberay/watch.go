package kuberay

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/kube"
	"github.com/tidelog/tidelog/adapters/internal/retry"
)

// Config reads the RayCluster. A failure to read it wraps an *events.Problem;
// any other error is the RayCluster's own fault.
func (p *Provider) Config(ctx context.Context) (config Config, err error) {
	data, err := p.client.Get(ctx, kube.RayClusters, p.name)
	if err == nil {
		config, err = Derive(data, p.defaults)
	}
	if err != nil {
		err = fmt.Errorf("RayCluster %s/%s: %w", p.client.Namespace, p.name, err)
	}
	return config, err
}

// WatchOptions say whom to tell of edits.
type WatchOptions struct {
	// Current is the config in force.
	Current Config
	// Interval defaults to two seconds.
	Interval time.Duration
	// Changed gets each new config, and the old one again when a broken edit is undone.
	Changed func(Config)
	// Rejected gets each broken edit once. The last good policy stays in force.
	Rejected func(err error)
}

// Watch follows edits until the context ends. It polls, as the operator's role allows no watch on a RayCluster. Failed
// reads are ignored here, as List reports them.
func (p *Provider) Watch(ctx context.Context, options WatchOptions) {
	current, rejection := options.Current, ""
	for retry.Sleep(ctx, cmp.Or(options.Interval, 2*time.Second)) == nil {
		data, err := p.client.Get(ctx, kube.RayClusters, p.name)
		if err != nil {
			continue
		}
		config, err := Derive(data, p.defaults)
		changed := config.Log != current.Log || !reflect.DeepEqual(config.Policy, current.Policy) ||
			!reflect.DeepEqual(config.Warnings, current.Warnings)
		switch {
		case err != nil && err.Error() != rejection:
			rejection = err.Error()
			options.Rejected(fmt.Errorf("RayCluster %s/%s: %w", p.client.Namespace, p.name, err))
		case err == nil && (rejection != "" || changed):
			current, rejection = config, ""
			options.Changed(config)
		}
	}
}
