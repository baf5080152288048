package aws

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/time/rate"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// List implements dispatch.Provider.
func (p *Provider) List(ctx context.Context) ([]events.Instance, error) {
	found, err := p.find(ctx, p.ec2.listings)
	if err != nil {
		return nil, err
	}
	listed := make([]events.Instance, 0, len(found))
	var workers []string
	deadlines := p.spotDeadlines(ctx, found)
	for _, each := range found {
		// Listing an instance that is being restarted as gone would end the node that was just launched on it.
		if each.state == types.InstanceStateNameStopped && p.isTaken(each) {
			continue
		}
		instance := instanceOf(each)
		if p.isParked(each) {
			instance.Stopped, instance.Condition = p.judge(each)
		}
		if deadline, noticed := deadlines[instance.ID]; noticed {
			instance.Notice, instance.DeadlineMS = events.NoticeSpot, deadline.UnixMilli()
		}
		listed = append(listed, instance)
		if p.isWorker(each) {
			workers = append(workers, each.id)
		}
	}
	p.workers.add(workers...)
	p.head.observe(listed)
	return listed, nil
}

// find returns the cluster's instances that pass the filters.
func (p *Provider) find(ctx context.Context, bucket *rate.Limiter, filters ...types.Filter) ([]*machine, error) {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`).Replace(p.cluster)
	found, err := p.ec2.describe(ctx, bucket, append(filters, filter("tag:"+raytags.Cluster, literal))...)
	foreign := func(each *machine) bool { return each.tags[raytags.Cluster] != p.cluster }
	return slices.DeleteFunc(found, foreign), err
}

func (p *Provider) isWorker(instance *machine) bool {
	return instance.tags[raytags.Cluster] == p.cluster && instance.tags[raytags.Kind] == raytags.KindWorker
}

func instanceOf(from *machine) events.Instance {
	instance := raytags.Instance(from.id, from.tags)
	instance.IP = from.ip
	if !from.launched.IsZero() {
		instance.StartedMS = from.launched.UnixMilli()
	}
	switch {
	case ended(from):
		instance.State, instance.EndedMS = events.InstanceGone, endedMS(from)
		instance.Problem, instance.Preempted = whyEnded(from)
	case from.state == types.InstanceStateNameRunning:
		instance.State = events.InstanceRunning
	default:
		instance.State = events.InstancePending
	}
	return instance
}

// endedMS reads the time in a reason such as "User initiated (2026-03-01 14:05:09 GMT)". EC2 gives it nowhere else,
// some reasons have none, and a terminated instance is listed for only about an hour.
func endedMS(instance *machine) int64 {
	reason := instance.transition
	stamp := reason[strings.LastIndexByte(reason, '(')+1:]
	at, err := time.ParseInLocation(time.DateTime+" MST)", stamp, time.UTC)
	started := instance.launched
	// A time before the latest start is that of an earlier stop.
	if err != nil || at.Before(started.Truncate(time.Second)) {
		return 0
	}
	return max(at.UnixMilli(), started.UnixMilli())
}

// whyEnded gives EC2's reason for an instance's end, unless a user asked for it.
func whyEnded(instance *machine) (problem events.Problem, preempted bool) {
	code := instance.reasonCode
	if code == "" || strings.HasPrefix(code, "Client.UserInitiated") {
		return events.Problem{}, false
	}
	message := strings.TrimPrefix(instance.reasonMessage, code+": ")
	problem = events.Problem{Class: events.ProblemUnknown, Code: code, Message: message}
	_, name, _ := strings.Cut(code, ".")
	if class, fix, ok := Response(name); ok {
		problem.Class, problem.Fix = class, fix
	}
	switch {
	case strings.HasPrefix(code, "Server.SpotInstance"):
		problem.Class, preempted = events.ProblemCapacity, true
	case code == "Client.InternalError" || strings.HasPrefix(code, "Client.Invalid"):
		problem.Class = events.ProblemConfig
		problem.Fix = "check the type's BlockDeviceMappings, " +
			"and that the head's role may use their snapshots and KMS keys"
	}
	return problem, preempted
}
