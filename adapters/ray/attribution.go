package ray

import (
	"bytes"
	"iter"

	"github.com/tidelog/tidelog/events"
)

const serveNamespace = "serve"

// appOf reads the application from the name that Serve gives an actor or a group. It returns "" for any other name.
func appOf(name []byte) string {
	if bytes.HasPrefix(name, []byte("SERVE_CONTROLLER_ACTOR")) || bytes.HasPrefix(name, []byte("SERVE_PROXY_ACTOR")) {
		return events.ServeItself
	}
	replica, isReplica := bytes.CutPrefix(name, []byte("SERVE_REPLICA::"))
	if !isReplica {
		return ""
	}
	// The form is APP#DEPLOYMENT#REPLICA, and lacks its first part if the application has no name.
	if parts := bytes.Split(replica, []byte("#")); len(parts) > 2 && len(parts[0]) > 0 {
		return shortName(parts[0])
	}
	return events.ServeItself
}

// attribution finds the job or Serve application that a holder belongs to. All that Serve runs carries the id of the
// job that started its controller, so only the chain of creators tells an application's work from what that job has
// left behind.
type attribution struct {
	jobs        *jobs
	submissions map[string]events.Job
	byID        map[string]*row
	// serving has the jobs that Serve's actors carry, each with its only application or else ServeItself.
	serving map[string]string
}

func attribute(rows iter.Seq[*row], jobs *jobs, submissions map[string]events.Job) *attribution {
	a := &attribution{jobs: jobs, submissions: submissions, byID: map[string]*row{}, serving: map[string]string{}}
	apps := map[string]map[string]bool{}
	for r := range rows {
		for _, id := range []string{r.self, r.worker} {
			// An actor's row comes before that of its constructor, which has the same worker.
			if id != "" && a.byID[id] == nil {
				a.byID[id] = r
			}
		}
		if r.App == "" {
			continue
		}
		if apps[r.Job] == nil {
			apps[r.Job], a.serving[r.Job] = map[string]bool{}, events.ServeItself
		}
		if r.App != events.ServeItself {
			apps[r.Job][r.App] = true
		}
	}
	for job, names := range apps {
		if only := sole(names); only != "" {
			a.serving[job] = only
		}
	}
	return a
}

// holder follows a row's creators up to an application or a driver.
func (a *attribution) holder(r *row) events.Holder {
	// Worker processes are reused, so the chain can be a cycle.
	const longestLine = 32
	holder := r.Holder
	for step := 0; r != nil && step < longestLine; step++ {
		switch {
		case r.App != "":
			holder.App = r.App
			return holder
		case r.maker == "":
			return a.withEnd(holder)
		}
		r = a.byID[r.maker]
	}
	return a.untraced(holder)
}

// untraced attributes a holder whose creator is unknown or gone. If its job has ended and ran Serve, it counts as
// Serve's, since ending it could fail requests. So a deleted application's detached actor stays until `serve shutdown`.
func (a *attribution) untraced(holder events.Holder) events.Holder {
	if app := a.serving[holder.Job]; app != "" && a.jobs.byID[holder.Job].GetEnded() {
		holder.App = app
		return holder
	}
	return a.withEnd(holder)
}

// withEnd says whether and when a holder's job, and the submission that started it, ended.
func (a *attribution) withEnd(holder events.Holder) events.Holder {
	job := a.jobs.byID[holder.Job]
	if job == nil {
		submission := a.submissions[holder.Job]
		holder.JobEnded, holder.JobEndedMS = submission.Ended, submission.EndedMS
		return holder
	}
	if !job.Ended {
		return holder
	}
	// A submission can run several drivers, and one may leave something for the next. So it must have ended too.
	submission, known := a.submissions[jobIDOf(labelsOf(job.GetSettings().GetMetadata())[submissionKey])]
	if later := submission.StartedMS > int64(job.EndedMs); !known || later {
		submission = events.Job{Ended: true}
	}
	if submission.Ended {
		holder.JobEnded, holder.JobEndedMS = true, max(0, int64(job.EndedMs), submission.EndedMS)
	}
	return holder
}

// lastAttribution reuses what the latest read of the tables found out about Serve.
func (t *holderTables) lastAttribution(jobs *jobs) *attribution {
	a := &attribution{jobs: jobs}
	if serving := t.serving.Load(); serving != nil {
		a.serving = *serving
	}
	return a
}
