package aws

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/time/rate"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/awswire"
	"github.com/tidelog/tidelog/events"
)

const (
	// idsPerCall stays under EC2's limits of 200 values in a call's filters and 100 instance types in a call.
	idsPerCall = 100
	pageSize   = 1000
	// callTimeout ends a call on a connection that has silently died.
	callTimeout = time.Minute
)

// client makes single attempts at EC2's calls, under a rate limit. Its errors are *events.Problem.
type client struct {
	api         api
	config      func() *clusteryaml.Config
	credentials *credentials
	// EC2 throttles by account and action. Separate buckets keep a burst of one kind of call from
	// delaying another, above all the listings.
	listings, lookups, launches, endings, tagging, notices, prices *rate.Limiter
}

func newClient(ctx context.Context, options Options) (*client, error) {
	provider := options.Config().Provider
	credentials := &credentials{config: options.Config}
	shared, err := credentials.load(ctx)
	if err != nil {
		return nil, err
	}
	service := ec2.NewFromConfig(shared, func(o *ec2.Options) {
		o.Credentials = credentials
		// The SDK's own warnings would land between the daemon's lines of JSON.
		o.HTTPClient, o.Logger = awswire.Client(o.HTTPClient), logging.Nop{}
		// A hidden retry could turn "the reply was lost" into a plain refusal.
		o.Retryer, o.RetryMaxAttempts = sdk.NopRetryer{}, 0
		if endpoint := cmp.Or(options.Endpoint, provider.AWSCredentials["endpoint_url"]); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
	})
	return &client{
		api: apiOf(service), config: options.Config, credentials: credentials,
		listings: rate.NewLimiter(5, 25),
		lookups:  rate.NewLimiter(5, 25),
		launches: rate.NewLimiter(2, 5),
		endings:  rate.NewLimiter(5, 25),
		tagging:  rate.NewLimiter(5, 50),
		notices:  rate.NewLimiter(5, 25),
		prices:   rate.NewLimiter(4, 10),
	}, nil
}

// call is attempt, but after a denial it has the credentials read again.
func call[In, Out any](
	ctx context.Context, c *client, bucket *rate.Limiter,
	operation func(context.Context, *In, ...func(*ec2.Options)) (*Out, error),
	input *In, options ...func(*ec2.Options),
) (*Out, error) {
	output, err := attempt(ctx, c, bucket, operation, input, options...)
	if err != nil && problemOf(err).Class == events.ProblemDenied {
		c.credentials.forget()
	}
	return output, err
}

// attempt makes one rate-limited call. It is used directly for optional permissions, whose denial must not make
// listings wait for new credentials.
func attempt[In, Out, Options any](
	ctx context.Context, c *client, bucket *rate.Limiter,
	operation func(context.Context, *In, ...func(*Options)) (*Out, error),
	input *In, options ...func(*Options),
) (*Out, error) {
	if err := bucket.Wait(ctx); err != nil {
		return nil, &events.Problem{
			Class:   events.ProblemThrottled,
			Message: "the call ran out of time before its turn under tidelog's rate limit for EC2",
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	output, err := operation(ctx, input, options...)
	if err == nil {
		return output, nil
	}
	problem := classify(err)
	problem.Message = clusteryaml.Redact(problem.Message, c.config())
	return nil, problem
}

// describe returns every page, sorted by id. An instance that two pages show appears once, with the later page's state.
func (c *client) describe(ctx context.Context, bucket *rate.Limiter, filters ...types.Filter) ([]*machine, error) {
	var found []*machine
	var reader pageReader
	for token := (*string)(nil); ; {
		input := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: sdk.Int32(pageSize), NextToken: token}
		output, err := call(ctx, c, bucket, c.api.DescribeInstances, input, reader.intercept)
		if err != nil {
			return nil, err
		}
		page := reader.pageOf(output)
		found, token = append(found, page.machines...), &page.next
		if page.next == "" {
			return latestByID(found), nil
		}
	}
}

func latestByID(machines []*machine) []*machine {
	seen := make(map[string]bool, len(machines))
	var latest []*machine
	for _, each := range slices.Backward(machines) {
		if !seen[each.id] {
			seen[each.id], latest = true, append(latest, each)
		}
	}
	slices.SortFunc(latest, func(a, b *machine) int { return cmp.Compare(a.id, b.id) })
	return latest
}

// lookUp asks by filter, because one unknown id among InstanceIds would fail the call for all.
func (c *client) lookUp(ctx context.Context, ids []string) (map[string]*machine, error) {
	found := map[string]*machine{}
	for chunk := range slices.Chunk(ids, idsPerCall) {
		instances, err := c.describe(ctx, c.lookups, filter("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		for _, each := range instances {
			found[each.id] = each
		}
	}
	return found, nil
}

func (c *client) tag(ctx context.Context, ids []string, tags map[string]string) error {
	return inChunks(ids, func(chunk []string) error {
		_, err := call(ctx, c, c.tagging, c.api.CreateTags, &ec2.CreateTagsInput{Resources: chunk, Tags: ec2Tags(tags)})
		return err
	})
}

func (c *client) stop(ctx context.Context, ids []string) error {
	return inChunks(ids, func(chunk []string) error {
		_, err := call(ctx, c, c.endings, c.api.StopInstances, &ec2.StopInstancesInput{InstanceIds: chunk})
		return err
	})
}

func inChunks(ids []string, do func(chunk []string) error) error {
	for chunk := range slices.Chunk(ids, idsPerCall) {
		if err := do(chunk); err != nil {
			return err
		}
	}
	return nil
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}
