package testbed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Submission describes a `ray job submit`.
type Submission struct {
	ID       string
	Metadata map[string]string
	// Script is the entrypoint's Python. It must call ray.init itself if it is to be a Ray job.
	Script string
	// Args are added to `ray job submit`, and ScriptArgs to the entrypoint.
	Args, ScriptArgs []string
}

// Submit hands a job to the job server of a head that has one, and returns once it is accepted.
func (h *Head) Submit(t testing.TB, job Submission) {
	t.Helper()
	job.Args = append(slices.Clone(job.Args), "--no-wait")
	h.RunJob(t, job)
}

// RunJob submits a job and returns its output once it has ended. The test fails if the job does.
func (h *Head) RunJob(t testing.TB, job Submission) string {
	t.Helper()
	script := filepath.Join(t.TempDir(), "job.py")
	must(t, os.WriteFile(script, []byte(job.Script), 0o600))
	args := []string{"job", "submit", "--submission-id", job.ID}
	if job.Metadata != nil {
		metadata, err := json.Marshal(job.Metadata)
		must(t, err)
		args = append(args, "--metadata-json", string(metadata))
	}
	args = slices.Concat(args, job.Args, []string{"--", Python(t), script}, job.ScriptArgs)
	return succeed(t, Start(t, h.Command("ray", args...)))
}

// StopJob is `ray job stop`.
func (h *Head) StopJob(t testing.TB, id string) {
	t.Helper()
	succeed(t, Start(t, h.Command("ray", "job", "stop", id)))
}

// NeedServe ends the test unless Ray has what Serve needs.
func NeedServe(t testing.TB) {
	t.Helper()
	Need(t, "ray")
	if Start(t, new(Head).Python(t, "import ray.serve")).Wait(t) != 0 {
		Lacks(t, "Ray Serve")
	}
}
