package ray

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

const (
	submissionsNamespace, submissionPrefix = "job", "_ray_internal_job_info_"
	// An entry can hold the last 20 kB of a failed job's output.
	submissionsPerCall = 200
)

// submissions mirrors the job server's entries in Ray's store, without their entrypoints and environments.
type submissions struct {
	byID    map[string]events.Job
	failing bool
}

// supervisedBy gives the submission whose entrypoint an actor runs. One that never calls ray.init has no other trace.
func supervisedBy(actor *raypb.Actor) (submission string, is bool) {
	id, is := bytes.CutPrefix(actor.Name, []byte("_ray_internal_job_actor_"))
	return jobIDOf(text(id)), is && string(actor.Namespace) == "SUPERVISOR_ACTOR_RAY_NAMESPACE"
}

// likeRays is put before a submission's id if that could be mistaken for one of Ray's job ids.
const likeRays = "submission "

// jobIDOf gives the id that a submission's supervisor carries as its job.
func jobIDOf(submission string) string {
	id, err := hex.DecodeString(submission)
	if (err == nil && len(id) == 4) || strings.HasPrefix(submission, likeRays) {
		return likeRays + submission
	}
	return submission
}

func submissionWith(id string) events.Job {
	return events.Job{ID: id, Submission: strings.TrimPrefix(id, likeRays)}
}

func (c *Client) readSubmissions(ctx context.Context, h *head, jobs *jobs) {
	if !jobs.served {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tableTimeout)
	defer cancel()
	supervised := map[string]bool{}
	for r := range c.holders.rows {
		if r.supervises {
			supervised[r.Job] = true
		}
	}
	s := &c.holders.submissions
	if s.byID == nil {
		s.byID = map[string]events.Job{}
	}
	err := s.update(ctx, h, supervised)
	if err != nil && !s.failing {
		c.options.Warn("Ray's submitted jobs cannot be read, so their metadata and ends may be missing: " + err.Error())
	}
	s.failing = err != nil
	for id := range supervised {
		if _, known := s.byID[id]; !known {
			s.byID[id] = submissionWith(id)
		}
	}
}

// update reads an entry when it is new, and again when its supervisor actor has appeared or gone.
func (s *submissions) update(ctx context.Context, h *head, supervised map[string]bool) error {
	var reply raypb.KeysReply
	request := &raypb.KeysRequest{Namespace: []byte(submissionsNamespace), Prefix: []byte(submissionPrefix)}
	if err := h.call(ctx, raypb.KVKeys, request, &reply); err != nil {
		return err
	}
	var urgent, due [][]byte
	listed := make(map[string]bool, len(reply.Keys))
	for _, key := range reply.Keys {
		id := submissionID(key)
		listed[id] = true
		switch job, known := s.byID[id]; {
		case supervised[id] && (job.Ended || job.StartedMS == 0):
			urgent = append(urgent, key)
		case !supervised[id] && (!known || !job.Ended):
			due = append(due, key)
		}
	}
	maps.DeleteFunc(s.byID, func(id string, _ events.Job) bool { return !listed[id] })
	for keys := range slices.Chunk(append(urgent, due...), submissionsPerCall) {
		var reply raypb.GetManyReply
		request := &raypb.GetManyRequest{Namespace: []byte(submissionsNamespace), Keys: keys}
		if err := h.call(ctx, raypb.KVGetMany, request, &reply); err != nil {
			return err
		}
		for _, entry := range reply.Found {
			id := submissionID(entry.Key)
			s.byID[id] = decodeSubmission(id, entry.Value, supervised[id])
		}
	}
	return nil
}

// readSubmissionOf reads afresh the submission that started a job, if one did. The job may be nil.
func readSubmissionOf(ctx context.Context, h *head, job *raypb.Job, rows []*row) (map[string]events.Job, error) {
	submission := labelsOf(job.GetSettings().GetMetadata())[submissionKey]
	if submission == "" {
		return nil, nil
	}
	id := jobIDOf(submission)
	supervised := slices.ContainsFunc(rows, func(r *row) bool { return r.supervises && r.Job == id })
	entry, err := h.get(ctx, key{submissionsNamespace, submissionPrefix + submission})
	return map[string]events.Job{id: decodeSubmission(id, entry, supervised)}, err
}

func submissionID(key []byte) string {
	return jobIDOf(strings.TrimPrefix(text(key), submissionPrefix))
}

func decodeSubmission(id string, data []byte, supervised bool) events.Job {
	var entry struct {
		Status    string        `json:"status"`
		StartedMS int64         `json:"start_time"`
		EndedMS   int64         `json:"end_time"`
		Metadata  events.Labels `json:"metadata"`
	}
	// A field of another type is skipped, and the rest still serves.
	_ = json.Unmarshal(data, &entry)
	job := submissionWith(id)
	job.Metadata, job.StartedMS = entry.Metadata, max(0, entry.StartedMS)
	// A supervisor outlives its entrypoint by a moment, in which it must not look left behind.
	if !supervised && entry.Status != "PENDING" && entry.Status != "RUNNING" {
		job.Ended, job.EndedMS = true, max(0, entry.EndedMS)
	}
	return job
}
