package aws

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/events"
)

const (
	// spotWarning is how long after its notice EC2 stops or terminates an instance.
	spotWarning = 2 * time.Minute
	// noticeTimeout is the most by which reading notices may delay a listing.
	noticeTimeout = 5 * time.Second
	// In units of RetryPause: the longest pause after a failure, and the pause after a denial.
	longestNoticePause, deniedNoticePause = 30, 300
	remindEvery                           = time.Hour
)

// noticeCodes are the statuses of a spot request whose instance, if it still runs, is being taken back. EC2 may skip
// marked-for-termination, and report instance-terminated-* for the whole two minutes. Rebalance recommendations are not
// read.
var noticeCodes = []string{
	"marked-for-termination", "marked-for-stop", "marked-for-stop-by-experiment", "marked-for-hibernation",
	"instance-terminated-no-capacity", "instance-terminated-capacity-oversubscribed", "instance-terminated-by-price",
	"instance-terminated-by-schedule", "instance-terminated-by-service", "instance-terminated-by-experiment",
	"instance-terminated-launch-group-constraint",
}

// spotWatch is what is known of the notices for running spot workers.
type spotWatch struct {
	mu sync.Mutex
	// deadlines keeps the first deadline seen for each run, as a request's time changes with its status, and a read can
	// fail.
	deadlines map[run]time.Time
	// pause is zero unless the latest read failed. The next is not made before retryAt.
	pause           time.Duration
	retryAt, warned time.Time
}

// A run is an instance from one start to its stop.
type run struct {
	instance  string
	startedMS int64
}

func runOf(instance *machine) run {
	return run{instance.id, instance.launched.UnixMilli()}
}

// spotDeadlines returns when EC2 will end those of the instances that have had a notice.
func (p *Provider) spotDeadlines(ctx context.Context, instances []*machine) map[string]time.Time {
	byRequest := map[string]*machine{}
	for _, each := range instances {
		request := each.spotRequest
		if request != "" && each.state == types.InstanceStateNameRunning && p.isWorker(each) {
			byRequest[request] = each
		}
	}
	p.spot.mu.Lock()
	defer p.spot.mu.Unlock()
	var requests []types.SpotInstanceRequest
	if len(byRequest) > 0 && !time.Now().Before(p.spot.retryAt) {
		var err error
		requests, err = p.ec2.noticedRequests(ctx, slices.Sorted(maps.Keys(byRequest)))
		p.noteNoticeLook(err)
	}
	deadlines := map[string]time.Time{}
	for _, request := range requests {
		instance, ours := byRequest[sdk.ToString(request.SpotInstanceRequestId)]
		if ours && announcesEnd(request, instance) {
			deadlines[instance.id] = deadlineOf(request)
		}
	}
	kept := map[run]time.Time{}
	for _, instance := range byRequest {
		if first, known := p.spot.deadlines[runOf(instance)]; known {
			deadlines[instance.id] = first
		}
		if deadline, noticed := deadlines[instance.id]; noticed {
			kept[runOf(instance)] = deadline
		}
	}
	p.spot.deadlines = kept
	return deadlines
}

// announcesEnd reports whether a request's status is a notice for the instance's current run. A persistent request
// outlives a run and its status may lag, and a drain cannot be undone.
func announcesEnd(request types.SpotInstanceRequest, instance *machine) bool {
	status, named := request.Status, sdk.ToString(request.InstanceId)
	if status == nil || !slices.Contains(noticeCodes, sdk.ToString(status.Code)) {
		return false
	}
	stale := status.UpdateTime != nil && status.UpdateTime.Before(instance.launched.Truncate(time.Second))
	return !stale && (named == "" || named == instance.id)
}

func deadlineOf(request types.SpotInstanceRequest) time.Time {
	given := time.Now()
	if request.Status.UpdateTime != nil {
		given = *request.Status.UpdateTime
	}
	if request.InstanceInterruptionBehavior == types.InstanceInterruptionBehaviorHibernate {
		// Hibernation begins with its notice.
		return given
	}
	return given.Add(spotWarning)
}

// noticedRequests asks by status, so that one call serves any number of workers. Where a filter has room for their
// requests too, the rest of the account is left out. With an error it returns the pages that it has.
func (c *client) noticedRequests(ctx context.Context, ids []string) (found []types.SpotInstanceRequest, _ error) {
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	filters := []types.Filter{filter("status-code", noticeCodes...)}
	if len(ids) <= idsPerCall {
		filters = append(filters, filter("spot-instance-request-id", ids...))
	}
	input := ec2.DescribeSpotInstanceRequestsInput{Filters: filters, MaxResults: sdk.Int32(pageSize)}
	for {
		page, err := attempt(ctx, c, c.notices, c.api.DescribeSpotInstanceRequests, new(input))
		if err != nil {
			return found, err
		}
		found, input.NextToken = append(found, page.SpotInstanceRequests...), page.NextToken
		if sdk.ToString(page.NextToken) == "" {
			return found, nil
		}
	}
}

// noteNoticeLook backs the reads off after a failure, and warns of one that is a denial or has come twice in a row.
func (p *Provider) noteNoticeLook(err error) {
	watch := &p.spot
	if err == nil {
		if !watch.warned.IsZero() {
			p.warn("spot notices can be read again")
		}
		watch.pause, watch.warned = 0, time.Time{}
		return
	}
	problem, repeated := problemOf(err), watch.pause > 0
	denied := problem.Class == events.ProblemDenied
	watch.pause = min(max(2*watch.pause, p.retryPause), longestNoticePause*p.retryPause)
	if denied {
		watch.pause = deniedNoticePause * p.retryPause
	}
	watch.retryAt = time.Now().Add(watch.pause)
	if (denied || repeated) && time.Since(watch.warned) >= remindEvery {
		watch.warned = time.Now()
		message := "spot notices cannot be read, so a worker is replaced only once it has ended: " + problem.Error()
		if problem.Fix != "" {
			message += "; " + problem.Fix
		}
		p.warn(message)
	}
}
