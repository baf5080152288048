package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

// jobs is never changed.
type jobs struct {
	byID map[string]*raypb.Job
	// drivers has the running jobs by their node's id in hex, or by their IP if they name no node.
	drivers map[string][]*raypb.Job
}

func readJobs(ctx context.Context, h *head) (*jobs, error) {
	// There is no limit, because one could cut off a running job. The skipped fields cost a call to each driver.
	var reply raypb.JobsReply
	request := &raypb.JobsRequest{SkipSubmission: true, SkipRunningTasks: true}
	if err := h.call(ctx, raypb.GetJobs, request, &reply); err != nil {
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
