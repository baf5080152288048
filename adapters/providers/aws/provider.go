package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// Options configures a Provider.
type Options struct {
	// Config returns the current good config. Its cluster name and region are read once.
	Config func() *clusteryaml.Config
	// Endpoint replaces the one that the region, AWS_ENDPOINT_URL or the AWS config file gives.
	Endpoint string
	// ReadLag is how long EC2's reads are given to show a write whose outcome is unknown. It is
	// waited out only after a lost reply or a restart, and defaults to 15 seconds.
	ReadLag time.Duration
	// RetryPause is the first pause after a look-up of prices was throttled, or one of spot notices has failed.
	// It defaults to a second.
	RetryPause time.Duration
	// Warn, if set, is told of what fails without failing a call.
	Warn func(message string)
}

// Provider is the dispatch.Provider for EC2. It also keeps the tags of the SSH updater.
type Provider struct {
	config  func() *clusteryaml.Config
	cluster string
	ec2     *client
	readLag time.Duration
	// caughtUp is when EC2's reads can be trusted to show what an earlier daemon did.
	caughtUp   time.Time
	retryPause time.Duration
	warn       func(message string)

	// granted holds the instances that were launched so recently that reads may lack them.
	granted recent
	// held holds instances that a read may show as stopped and free, although a call has taken them.
	held recent
	head headWatch
	spot spotWatch

	tagReads  batcher[map[string]*machine]
	tagWrites batcher[struct{}]
	// workers has the ids that are known to be this cluster's workers.
	workers recent

	// instanceTypes caches a types.InstanceTypeInfo by name, since those never change.
	instanceTypes sync.Map
	// listPrices caches a listPrice by product.
	listPrices sync.Map
}

// New makes no call to AWS, so it succeeds while EC2 is down or the credentials are wrong.
func New(ctx context.Context, options Options) (*Provider, error) {
	config := options.Config()
	if config.Provider.Region == "" {
		return nil, errors.New("provider.region is missing: name the cluster's region, such as us-west-2")
	}
	client, err := newClient(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration (~/.aws and the AWS_* variables): %w", err)
	}
	readLag := cmp.Or(options.ReadLag, 15*time.Second)
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	return &Provider{
		config:   options.Config,
		cluster:  config.Policy.Cluster,
		ec2:      client,
		readLag:  readLag,
		caughtUp: time.Now().Add(readLag),

		retryPause: cmp.Or(options.RetryPause, time.Second),
		warn:       options.Warn,
	}, nil
}
