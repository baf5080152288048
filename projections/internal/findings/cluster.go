package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

func (r *reading) readCluster() {
	cluster := r.Cluster()
	r.readInability()
	r.readPause()
	r.readFailingCalls()
	if cluster.ConfigError != "" {
		r.add(tag(configRejected, ""), sign{
			Summary: "an edit to the config was refused, and the last good one stays in force",
			Cause:   cluster.ConfigError, Cure: "mend the config; `tidelog check` tries it without the daemon",
		})
	}
	if omitted := cluster.OmittedDemands; omitted > 0 {
		r.add(tag(workCannotRun, "omitted"), sign{
			Summary: "nothing is launched for " + words.Count(omitted, "waiting shape"),
			Cause:   "they are too large or too many to log", Cure: "use fewer and shorter selectors",
		})
	}
	if r.Policy().ReadOnly && !cluster.RivalLeft.IsZero() && r.Fresh() {
		r.add(tag(autoscalerDied, ""), sign{
			Summary: "no autoscaler runs, so nothing is launched or removed",
			Cause:   "the cluster's own autoscaler stopped at " + words.Clock(cluster.RivalLeft.Wall()),
			Cure: "read its last words in /tmp/ray/session_latest/logs/monitor.err on the head, and start it again: " +
				"`ray up --restart-only` does, and restarts Ray too",
			Lasted: r.age(cluster.RivalLeft), Patience: time.Minute, Covers: []money.Tag{tag(wouldRemove, "")},
		}).cite(cluster.RivalLeft)
	}
}

// readInability finds what keeps tidelog from acting at all.
func (r *reading) readInability() {
	cluster, s := r.Cluster(), sign{Summary: "nothing is launched or removed"}
	failing := cmp.Or(cluster.Ray.Failing, cluster.Provider.Failing)
	switch {
	case !failing.IsZero() || (!r.Fresh() && r.age(cluster.Started) > money.Silence):
		s.Cause, s.Lasted = advice.Doubt(r.State), r.age(failing)
		s.Cure = "restore the daemon's access to the provider; it then goes on by itself"
		switch {
		case cluster.Ray.Failing.IsZero() && cluster.Provider.Problem.Class == events.ProblemConfig:
			s.Cure = cmp.Or(cluster.Provider.Problem.Fix, s.Cure)
		case cluster.Ray.Failing.IsZero():
		case cluster.Ray.Problem.Class == events.ProblemDenied:
			s.Cure = "put the head's token in tidelog's token file, or restart tidelog with Ray's environment"
		default:
			s.Cure = "bring Ray's head back, or give `tidelog run` its address with --ray-address"
		}
		if r.Policy().ReadOnly {
			s.Summary = "tidelog cannot see the cluster"
		}
	case cluster.Foreign != "":
		s.Cause, s.Cure = advice.Watching(r.State), advice.ForeignCure
	case cluster.Rival != "" && !r.Policy().ReadOnly:
		s.Cause = "tidelog does not act while another autoscaler is live: " + cluster.Rival
		s.Cure = "stop one of the two, or run tidelog with --observe; if one has just stopped, wait a minute"
	default:
		return
	}
	r.add(tag(cannotAct, ""), s, r.tagged[tag(cannotAct, "")]...).cite(cmp.Or(failing, r.Now()))
}

// readFailingCalls is silent while Ray cannot be viewed at all, which is a finding of its own.
func (r *reading) readFailingCalls() {
	cluster := r.Cluster()
	if len(cluster.FailingCalls) == 0 || !cluster.Ray.Failing.IsZero() {
		return
	}
	s := sign{
		Summary: "Ray keeps failing " + words.Count(len(cluster.FailingCalls), "call") +
			", so its tools or tidelog's answers may lack something",
		Cause: advice.FailingCalls(cluster.FailingCalls),
		Cure:  "read /tmp/ray/session_latest/logs/gcs_server.out on the head; the call is tried again by itself",
	}
	if slices.ContainsFunc(cluster.FailingCalls, func(call events.FailingCall) bool { return call.Unknown }) {
		s.Cure = fmt.Sprintf("use a tidelog that knows this Ray, or a Ray from %s to %s",
			events.OldestTestedRay, events.NewestTestedRay)
	}
	r.add(tag(rayCallFails, ""), s).cite(cluster.CallsChanged)
}

func (r *reading) readPause() {
	cluster, nodes := r.Cluster(), r.tagged[tag(paused, "")]
	launches, removals := cluster.LaunchesPaused.InForce(r.Now()), cluster.RemovalsPaused.InForce(r.Now())
	s := sign{
		Cure: "`tidelog resume`", Remedy: Remedy{Commands: []string{"tidelog resume"}},
		Lesson: "give a pause an end, as in `tidelog pause --for 30m`", Patience: time.Hour,
	}
	pause := cluster.RemovalsPaused
	switch {
	case r.Policy().Suspended:
		pause = &aggregate.Intervention{Since: cluster.Configured}
		s = sign{Summary: "the cluster is suspended", Cure: "end the suspension in its config", Patience: time.Hour}
	case launches && removals:
		s.Summary = "launches and removals are paused"
	case launches:
		s.Summary, pause = "launches are paused", cluster.LaunchesPaused
	case removals:
		s.Summary = "removals are paused"
	default:
		return
	}
	s.Cause = advice.By("that was asked for at "+words.Clock(pause.Since.Wall()), pause.By)
	s.Lasted = r.age(pause.Since)
	// A pause that ends by itself, or a suspension, needs no person while it costs nothing.
	s.Advisory = len(nodes) == 0 && (pause.Until != 0 || r.Policy().Suspended)
	if len(nodes) > 0 {
		s.Summary += fmt.Sprintf(", which keeps %s idle", some(nodes))
	}
	r.add(tag(paused, ""), s, nodes...).cite(pause.Since)
}
