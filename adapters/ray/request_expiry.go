package ray

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

// DropRequest clears request_resources in both of its forms, unless a driver has run within unused.
func (c *Client) DropRequest(ctx context.Context, unused time.Duration) (inUse string, err error) {
	view, err := c.inCharge(ctx)
	if err != nil {
		return "", err
	}
	jobs, err := c.jobs.read(ctx, view.head)
	if err != nil {
		return "", err
	}
	if inUse := jobs.activeSince(time.Now().Add(-unused)); inUse != "" {
		return inUse, nil
	}
	if err := view.head.put(ctx, olderFloorKey, []byte("[]")); err != nil {
		return "", err
	}
	return "", view.head.call(ctx, raypb.SetFloor, &raypb.FloorRequest{Floor: &raypb.Floor{}}, &raypb.Empty{})
}

// activeSince describes a user's driver that has run since a time, or returns "".
func (j *jobs) activeSince(since time.Time) (text string) {
	for _, id := range slices.Sorted(maps.Keys(j.byID)) {
		switch job := j.byID[id]; {
		case isInternal(job):
		case !job.Ended:
			return "the driver of job " + id + " runs"
		case int64(max(job.StartedMs, job.EndedMs)) > since.UnixMilli():
			text = "the driver of job " + id + " has run lately"
		}
	}
	return text
}
