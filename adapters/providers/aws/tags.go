package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/events"
)

// nameTag is what Ray calls raytags.Name on EC2.
const nameTag = "Name"

// tagAttempts spans one to two minutes.
const tagAttempts = 10

// Tags returns a worker's tags under Ray's names. Calls that come together share one request.
func (p *Provider) Tags(ctx context.Context, instanceID string) (tags map[string]string, err error) {
	err = persist(ctx, func() error {
		found, err := p.tagReads.do(ctx, p.ec2.lookups, "", instanceID, p.ec2.lookUp)
		switch instance := found[instanceID]; {
		case err != nil:
			return err
		case instance == nil, len(instance.tags) == 0 && p.granted.has(instanceID):
			return notVisible(instanceID)
		case !p.isWorker(instance):
			return notWorker(instanceID)
		default:
			tags = maps.Clone(instance.tags)
			return nil
		}
	})
	return tags, err
}

// SetTags lays tags over those of a worker. Calls that come together with the same tags share one request.
func (p *Provider) SetTags(ctx context.Context, instanceID string, tags map[string]string) error {
	if len(tags) == 0 {
		return nil
	}
	if !p.workers.has(instanceID) && !p.granted.has(instanceID) {
		if _, err := p.Tags(ctx, instanceID); err != nil {
			return err
		}
	}
	tags = maps.Clone(tags)
	key := fmt.Sprintf("%q", tags)
	send := func(ctx context.Context, ids []string) (struct{}, error) {
		return struct{}{}, p.ec2.tag(ctx, ids, tags)
	}
	_, err := p.tagWrites.do(ctx, p.ec2.tagging, key, instanceID, send)
	if err == nil || problemOf(err).Class == events.ProblemDenied {
		return err
	}
	// One bad id fails a shared request for all, so each goes on alone.
	return persist(ctx, func() error { return p.ec2.tag(ctx, []string{instanceID}, tags) })
}

// persist retries a tag call. The loop cannot repeat one step of an updater, so a throttled or premature call would
// otherwise fail a sound machine.
func persist(ctx context.Context, attempt func() error) error {
	pauses := retry.Doubling(300*time.Millisecond, 20*time.Second)
	for attempts := 1; ; attempts++ {
		err := attempt()
		if err == nil || !transient(err) || attempts == tagAttempts || pauses.Wait(ctx) != nil {
			return err
		}
	}
}

func transient(err error) bool {
	class := problemOf(err).Class
	return class == events.ProblemUnknown || class == events.ProblemThrottled
}

// ec2Tags sorts the tags, because a client token holds only for identical parameters.
func ec2Tags(tags map[string]string) []types.Tag {
	var result []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		value := tags[key]
		if key == raytags.Name {
			key = nameTag
		}
		result = append(result, types.Tag{Key: &key, Value: &value})
	}
	return result
}
