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

// attribution says whose a holder is. All that Serve runs carries the id of the job that started its controller, so
// only the line of makers tells an application's work from what that job has left behind.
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

// holder follows a row's makers up to an application or a driver.
func (a *attribution) holder(r *row) events.Holder {
	// Workers are used again, so the line can be a circle.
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

// untraced is for a holder whose maker is unknown or gone. In doubt it is Serve's, since ending that fails requests.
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
	// One step of a submission may leave something for the next.
	submission, known := a.submissions[jobIDOf(labelsOf(job.GetSettings().GetMetadata())[submissionKey])]
	if later := submission.StartedMS > int64(job.EndedMs); !known || later {
		submission = events.Job{Ended: true}
	}
	if submission.Ended {
		holder.JobEnded, holder.JobEndedMS = true, max(0, int64(job.EndedMs), submission.EndedMS)
	}
	return holder
}

// lastAttribution knows of Serve what the latest look at the tables did.
func (t *holderTables) lastAttribution(jobs *jobs) *attribution {
	a := &attribution{jobs: jobs}
	if serving := t.serving.Load(); serving != nil {
		a.serving = *serving
	}
	return a
}
