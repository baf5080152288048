package aggregate

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/events"
)

const (
	// formerLivesKept covers the lives that Ray may still list as alive after a quick restart.
	formerLivesKept = 4
	// recentUseKept bounds a node's history when heartbeats come faster than the window drops them.
	recentUseKept = 32
)

func (s *State) rayJoined(joined *events.RayJoined) {
	node := s.livingOrNew(joined.Node)
	if node == nil {
		return
	}
	first := node.Joined.IsZero()
	if node.Life.RayID != joined.Life.RayID || !node.Alive {
		s.beginLife(node, joined.Life.RayID)
	}
	node.Life = joined.Life
	if node.Instance.ID == "" && node.Launch.IsZero() {
		node.Type = joined.Life.Type
	}
	if s.RoleOf(node) == events.RoleWorker && node.Type != "" && (node.Outdated.IsZero() || s.is.Policy.ReadOnly) {
		s.learn(node)
	}
	if first {
		s.checkPurpose(node)
		s.onNode(node.Replaces, func(old *Node) { old.Outlasted++ })
	}
}

func (s *State) beginLife(node *Node, rayID string) {
	if node.Life.RayID != "" && node.Life.RayID != rayID {
		if node.Alive {
			s.died(node, "restarted")
		}
		node.FormerLives, node.Revived = append(node.FormerLives, node.Life.RayID), s.is.Now
		if len(node.FormerLives) > formerLivesKept {
			delete(s.byRayID, node.FormerLives[0])
			node.FormerLives = node.FormerLives[1:]
		}
	}
	s.byRayID[rayID] = node
	node.Alive, node.Activity, node.InUse, node.Recent, node.Holders = true, events.Busy, nil, nil, nil
	node.Lost, node.Unneeded, node.Death, node.CutOff, node.Refusal = Moment{}, Moment{}, "", false, nil
	node.Rested = node.Rested && node.RestedSince == nil
	node.Queued, node.Vacating, node.Reserved = Moment{}, nil, false
	node.Door, node.Closing, node.Resize = events.DoorOpen, nil, Resize{}
	if node.Interruption != nil && node.Interruption.Notice == events.NoticeDrain {
		// A drain ends with the life that was drained. A provider's notice is about the machine, and stays.
		node.Interruption = nil
	}
	s.mark(&node.Joined, true)
	switch {
	case node.Phase == Draining:
		// The drain was for the earlier life, and this one may take work.
		node.Phase, node.Removal = Running, Removal{}
	case node.Phase == Terminating:
		node.Removal.Rejoined = true
		keepIfRejoined(node)
	case node.Phase.Starting():
		node.Phase = Running
		s.joinedInSubnet(node)
		if s.firstPolicy {
			s.clearOnJoin(node)
		}
	case node.Phase == Recovering, node.Phase == Updating && !node.Update.InFlight && !s.firstPolicy:
		node.Phase = Running
	}
}

func (s *State) heartbeat(node *Node, beat *events.Heartbeat) {
	if !node.Alive {
		node.Note = "a heartbeat came while Ray did not see the node"
		return
	}
	now := s.is.Now.Time
	if !slices.Equal(node.InUse, beat.InUse) {
		oldest := now - s.is.Policy.SettleWindow
		node.Recent = slices.DeleteFunc(node.Recent, func(past PastUse) bool { return past.Until <= oldest })
		if len(node.Recent) == recentUseKept {
			node.Recent = slices.Delete(node.Recent, 0, 1)
		}
		node.Recent = append(node.Recent, PastUse{Until: now, InUse: node.InUse})
	}
	if beat.Activity == events.Idle {
		if node.Rested && !node.Resize.InFlight && now-beat.IdleFor > node.IdleSince {
			node.IdleResets++
		}
		node.IdleSince, node.Rested = now-beat.IdleFor, true
	} else if node.Refusal != nil && node.Refusal.Pending == "" {
		node.Refusal = nil
	}
	node.Activity, node.InUse, node.HeartbeatSeq = beat.Activity, beat.InUse, s.is.Now.Seq
	node.Reserved = beat.Reserved
	node.sawDoor(beat.Door)
	if len(beat.InUse) > 0 {
		node.sawWork()
	}
}

func (n *Node) sawWork() { n.Worked, n.Rested, n.IdleResets, n.RestedSince = true, false, 0, nil }

func (s *State) holdersChanged(node *Node, holders []events.Holder) {
	hadDriver := node.HasDriver()
	node.Holders, node.HoldersSeq = holders, s.is.Now.Seq
	if len(holders) > 0 {
		node.sawWork()
	}
	if hadDriver && !node.HasDriver() {
		node.DriverLeft = new(s.is.Now.Time)
	}
}

func (s *State) rayLost(node *Node, death events.Death) {
	if !node.Alive {
		return
	}
	if death != events.DeathIdleDrain {
		s.died(node, cmp.Or(string(death), "no longer listed"))
	}
	node.Alive, node.Lost, node.Death = false, s.is.Now, death
	node.InUse, node.Recent = nil, nil
	node.Door, node.Closing = events.DoorOpen, nil
	if node.Instance.ID != "" || !node.Launch.IsZero() {
		return
	}
	// A node that only Ray knew ends when Ray loses it.
	switch death {
	case events.DeathIdleDrain:
		s.end(node, events.RemovedIdle)
	case events.DeathPreempted:
		s.end(node, events.RemovedPreempted)
	default:
		s.end(node, events.RemovedVanished)
	}
}

func (s *State) rayClusterChanged(changed *events.RayClusterChanged) {
	cluster := &s.is.Cluster
	replaced := cluster.RayID != ""
	cluster.RayID, cluster.Session = changed.ClusterID, changed.Session
	if !replaced {
		return
	}
	cluster.Infeasible, s.is.Demands = nil, nil
	cluster.LastJobEndMS, s.is.Jobs, s.is.JobsSince = 0, nil, nil
	cluster.CannotResize, s.is.Expiries = "", nil
	if changed.ClusterID == cluster.OwnRayID {
		s.setForeign("")
	}
	if s.firstPolicy {
		cluster.LaunchesPaused, cluster.RemovalsPaused = nil, nil
	}
	for _, node := range slices.Clone(s.is.Nodes) {
		if s.firstPolicy {
			node.Pin = nil
		}
		node.CutOff = !node.Phase.Starting()
		s.rayLost(node, "")
	}
}
