package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const submissionKey = "job_submission_id"

// jobs is one reading of the job table. It is never changed.
type jobs struct {
	byID map[string]*raypb.Job
	// drivers has the running jobs by their node's id in hex, or by their IP if they name no node.
	drivers map[string][]*raypb.Job
	// served says that the job server has been used.
	served bool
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
		result.served = result.served || isInternal(job)
		place := job.GetDriver().GetIp()
		if id := job.GetDriver().GetNodeId(); isSet(id) {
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

// isInternal recognises the job under which Ray's dashboard and job server run their own actors.
func isInternal(job *raypb.Job) bool {
	return bytes.HasPrefix(job.GetSettings().GetNamespace(), []byte("_ray_internal_dashboard"))
}

// ofUsers lists the jobs that users started.
func (j *jobs) ofUsers() []events.Job {
	list := make([]events.Job, 0, len(j.byID))
	for id, row := range j.byID {
		if isInternal(row) {
			continue
		}
		job := events.Job{ID: id, Ended: row.Ended, StartedMS: max(0, int64(row.StartedMs))}
		if row.Ended {
			job.EndedMS = max(0, int64(row.EndedMs))
		}
		// The job server hands a submission's metadata on to its drivers, and adds its id.
		job.Metadata = labelsOf(row.GetSettings().GetMetadata())
		job.Submission = job.Metadata[submissionKey]
		list = append(list, job)
	}
	return list
}

func labelsOf(pairs []*raypb.Pair) events.Labels {
	if len(pairs) == 0 {
		return nil
	}
	labels := make(events.Labels, len(pairs))
	for _, pair := range pairs {
		labels[text(pair.Key)] = text(pair.Value)
	}
	return labels
}
