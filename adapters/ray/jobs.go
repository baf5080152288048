package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// jobTable reads Ray's jobs. Callers that wait together share one read, so draining a thousand nodes
// does not fetch the table a thousand times; but none gets a read that began before it asked.
type jobTable struct {
	turn  *semaphore.Weighted
	begun atomic.Uint64
	// last came from the read with this number.
	last   *jobs
	number uint64
	head   *head
}

// jobs is never changed.
type jobs struct {
	byID map[string]*raypb.Job
	// drivers has the running jobs by their node's id in hex, or by their IP if they name no node.
	drivers map[string][]*raypb.Job
}

func (t *jobTable) read(ctx context.Context, h *head) (*jobs, error) {
	before := t.begun.Load()
	if err := t.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.turn.Release(1)
	if t.number > before && t.head == h {
		return t.last, nil
	}
	number := t.begun.Add(1)
	// There is no limit, because one could cut off a running job. The skipped fields cost a call to each driver.
	var reply raypb.JobsReply
	if err := h.call(ctx, raypb.GetJobs, &raypb.JobsRequest{SkipSubmission: true, SkipRunningTasks: true}, &reply); err != nil {
		return nil, err
	}
	result := &jobs{byID: make(map[string]*raypb.Job, len(reply.Jobs)), drivers: map[string][]*raypb.Job{}}
	for _, job := range reply.Jobs {
		result.byID[hex.EncodeToString(job.Id)] = job
		place := job.GetDriver().GetIp()
		// Ray's nil id is all ones.
		if id := job.GetDriver().GetNodeId(); len(bytes.Trim(id, "\xff")) > 0 {
			place = hex.EncodeToString(id)
		}
		if !job.Ended && place != "" {
			result.drivers[place] = append(result.drivers[place], job)
		}
	}
	t.last, t.number, t.head = result, number, h
	return result, nil
}

func (j *jobs) driversOn(rayID, ip string) []*raypb.Job {
	return slices.Concat(j.drivers[rayID], j.drivers[ip])
}

// withEnd says whether and when a holder's job ended.
func (j *jobs) withEnd(holder events.Holder) events.Holder {
	if job := j.byID[holder.Job]; job.GetEnded() {
		holder.JobEnded, holder.JobEndedMS = true, max(0, int64(job.EndedMs))
	}
	return holder
}
