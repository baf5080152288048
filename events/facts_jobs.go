package events

// Job is a Ray job, or a submission to Ray's job server. Its entrypoint and environment are never logged.
type Job struct {
	// ID is what [Holder.Job] names: Ray's job id in hex or, for the actor that supervises a submission, the
	// submission's id. That has the prefix "submission " if it looks like a job id. A new head uses the same ids again.
	ID string `cbor:"1,keyasint" json:"id"`
	// Submission is shared by a submission and the Ray jobs that its entrypoint starts.
	Submission string `cbor:"2,keyasint,omitempty" json:"submission_id,omitempty"`
	// Metadata has only the keys that job_metadata_keys allows.
	Metadata Labels `cbor:"3,keyasint,omitempty" json:"metadata,omitempty"`
	Ended    bool   `cbor:"4,keyasint,omitempty" json:"ended,omitempty"`
	// StartedMS and EndedMS are Unix times in milliseconds, or 0 if unknown.
	StartedMS int64 `cbor:"5,keyasint,omitempty" json:"started_ms,omitempty"`
	EndedMS   int64 `cbor:"6,keyasint,omitempty" json:"ended_ms,omitempty"`
}

// JobsChanged gives the jobs that are new or changed, and the ids of ended ones that no longer hold or await anything.
// A job that began and ended between two reads is in both lists.
type JobsChanged struct {
	Set  []Job    `cbor:"1,keyasint,omitempty" json:"set,omitempty"`
	Gone []string `cbor:"2,keyasint,omitempty" json:"gone,omitempty"`
}

// WaitersChanged replaces the list of the actors, tasks or placement group that a demand stands for.
type WaitersChanged struct {
	Demand  DemandKey `cbor:"1,keyasint" json:"demand"`
	Waiters []Holder  `cbor:"2,keyasint,omitempty" json:"waiters"`
}
