package aggregate

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Cluster is what is known of a cluster apart from its nodes, types and demand.
type Cluster struct {
	Ray      ViewState `cbor:"1,keyasint,omitzero"`
	Provider ViewState `cbor:"2,keyasint,omitzero"`
	// RayID and Session name the current head.
	RayID   string `cbor:"3,keyasint,omitempty"`
	Session string `cbor:"4,keyasint,omitempty"`
	// Rival is another autoscaler that is live in the cluster.
	Rival string `cbor:"5,keyasint,omitempty"`
	// Configured is when the policy came into force. ConfigError is why a later edit did not.
	Configured  Moment `cbor:"6,keyasint,omitzero"`
	ConfigError string `cbor:"7,keyasint,omitempty"`
	// Started is when the latest daemon began, and Stopped when it ended in good order.
	Started        Moment        `cbor:"8,keyasint,omitzero"`
	Stopped        Moment        `cbor:"9,keyasint,omitzero"`
	LaunchesPaused *Intervention `cbor:"10,keyasint,omitempty"`
	RemovalsPaused *Intervention `cbor:"11,keyasint,omitempty"`
	// BudgetSpent has the log times of the last minute's removals of lost and outdated nodes, and restarts for updates.
	BudgetSpent []time.Duration `cbor:"12,keyasint,omitempty"`
	// Infeasible is what Ray was last told can never be met.
	Infeasible []events.DemandKey `cbor:"13,keyasint,omitempty"`
	// Foreign is why the current head may not be this cluster's. OwnRayID and OwnAddress name the latest that was.
	Foreign    string `cbor:"14,keyasint,omitempty"`
	OwnRayID   string `cbor:"15,keyasint,omitempty"`
	OwnAddress string `cbor:"16,keyasint,omitempty"`
	// OmittedDemands counts those that Ray reports and the log has no room for.
	OmittedDemands int `cbor:"17,keyasint,omitempty"`
	// LastJobEndMS is the latest end of a logged job of the current head, as Unix time in milliseconds.
	LastJobEndMS int64 `cbor:"18,keyasint,omitempty"`
	// Repriced is a moment since which no price has changed. A checkpoint of policy version 1 lacks it.
	Repriced Moment `cbor:"19,keyasint,omitzero"`
	// RivalLeft is when the other autoscaler went, while there has been none since.
	RivalLeft Moment `cbor:"20,keyasint,omitzero"`
	// Sweeping says that a sweep of stopped workers is under way.
	Sweeping bool `cbor:"21,keyasint,omitempty"`
	// Recognised is when Foreign was last cleared.
	Recognised Moment `cbor:"22,keyasint,omitzero"`
	// RayVersion is the current head's. FailingCalls are the calls to it that keep failing, as of CallsChanged.
	RayVersion   events.RayVersion    `cbor:"31,keyasint,omitempty"`
	FailingCalls []events.FailingCall `cbor:"32,keyasint,omitempty"`
	CallsChanged Moment               `cbor:"33,keyasint,omitzero"`
	UnusedSpare  UnusedSpare          `cbor:"34,keyasint,omitzero"`
	// Schedules are the positions of those in force.
	Schedules []int `cbor:"40,keyasint,omitempty"`
	// Prices are those that were looked up, and PriceProblem is why the latest look-up lacked some.
	Prices       []events.Price `cbor:"41,keyasint,omitempty"`
	PriceProblem events.Problem `cbor:"42,keyasint,omitzero"`
	// CannotResize is why the current head's nodes cannot be closed, once that has been tried.
	CannotResize string `cbor:"43,keyasint,omitempty"`
	// HeadroomShort is the headroom that no node has room for, and none is planned for. Some has been missing since
	// ShortSince.
	HeadroomShort []events.Share `cbor:"44,keyasint,omitempty"`
	ShortSince    Moment         `cbor:"45,keyasint,omitzero"`
}

func (s *State) applyToCluster(event events.Event) {
	cluster := &s.is.Cluster
	switch e := event.(type) {
	case *events.ViewSeen:
		*cluster.View(e.View) = ViewState{Seen: true, SeenAt: s.is.Now.Time - e.Age, SeenFresh: s.is.Now.Fresh - e.Age}
	case *events.ViewFailed:
		view := cluster.View(e.View)
		view.Seen, view.Problem = false, e.Problem
		s.mark(&view.Failing, true)
	case *events.DaemonStarted:
		s.daemonStarted()
	case *events.DaemonStopped:
		cluster.Stopped = s.is.Now
		for _, node := range s.is.Nodes {
			node.Closing = nil
		}
	case *events.Gap:
		s.is.Now.Gaps += max(0, e.Length)
		cluster.Ray.Seen, cluster.Provider.Seen = false, false
	case *events.ConfigChanged:
		s.configChanged(e.Policy)
	case *events.SchedulesTurned:
		s.schedulesTurned(e.Active)
	case *events.PricesSeen:
		s.pricesSeen(e)
	case *events.ConfigRejected:
		cluster.ConfigError = e.Error
	case *events.DemandOmitted:
		cluster.OmittedDemands = e.Count
	case *events.RayVersionSeen:
		cluster.RayVersion = e.Version
	case *events.RayCallsFailing:
		cluster.FailingCalls, cluster.CallsChanged = e.Calls, s.is.Now
	case *events.RivalChanged:
		s.mark(&cluster.RivalLeft, e.Rival == "")
		cluster.Rival = e.Rival
	case *events.JobsChanged:
		s.jobsChanged(e)
	case *events.RayIdentified:
		s.setForeign(e.Doubt)
		if e.Doubt == "" {
			cluster.OwnRayID, cluster.OwnAddress = cluster.RayID, e.Address
		}
	case *events.Paused:
		if e.Launches {
			cluster.LaunchesPaused = s.intervention(e.By, e.For)
		}
		if e.Removals {
			cluster.RemovalsPaused = s.intervention(e.By, e.For)
		}
	case *events.Resumed:
		cluster.LaunchesPaused, cluster.RemovalsPaused = nil, nil
	case *events.ReportInfeasible:
		cluster.Infeasible = e.Demands
	case *events.HeadroomShort:
		cluster.HeadroomShort = e.Shares
		s.mark(&cluster.ShortSince, len(e.Shares) > 0)
	case *events.Advice:
		s.typeState(e.Type).Advice = e.Launch
	}
}

func (s *State) setForeign(doubt string) {
	cluster := &s.is.Cluster
	if doubt == "" && cluster.Foreign != "" {
		cluster.Recognised = s.is.Now
	}
	cluster.Foreign = doubt
}

// daemonStarted leaves every call of the earlier daemon without an outcome.
func (s *State) daemonStarted() {
	cluster := &s.is.Cluster
	cluster.Started, cluster.Stopped = s.is.Now, Moment{}
	cluster.Ray, cluster.Provider = ViewState{}, ViewState{}
	s.endSweep()
	for _, launch := range slices.Clone(s.is.Launches) {
		if launch.InFlight {
			launch.InFlight, launch.Uncertain = false, true
		}
		s.settleIfGranted(launch)
	}
	for _, node := range s.is.Nodes {
		if node.Update.InFlight {
			s.updaterCutOff(node)
		}
		// A checkpoint of policy version 1 has no Showings, so they are taken from the living nodes.
		if life, found := s.prediction(node); found && node.Alive && len(s.Type(node.Type).Shown) < showingsKept {
			s.noteShowing(node, life)
		}
		if node.DrainInFlight() {
			answer := &events.DrainAnswered{RayID: node.Life.RayID, Unanswered: true, Message: "the daemon restarted"}
			s.drainAnswered(node, answer)
		}
		node.Removal.InFlight, node.Resize.InFlight = false, false
		keepIfRejoined(node)
	}
	for i := range s.is.Expiries {
		s.is.Expiries[i].InFlight = false
	}
}
