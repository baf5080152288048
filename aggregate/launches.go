package aggregate

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Launch is a launch that is unsettled: its call is in flight, was throttled or got no answer.
type Launch struct {
	Command events.Launch `cbor:"1,keyasint"`
	// LaunchHash is its type's at the time. Once that changes, the call cannot be repeated identically.
	LaunchHash string `cbor:"2,keyasint,omitempty"`
	Began      Moment `cbor:"3,keyasint"`
	// LastCall is when the latest call began or, once it has failed, ended.
	LastCall Moment `cbor:"4,keyasint"`
	InFlight bool   `cbor:"5,keyasint,omitempty"`
	// Uncertain says that some call may have taken effect.
	Uncertain bool           `cbor:"6,keyasint,omitempty"`
	Failures  int            `cbor:"7,keyasint,omitempty"`
	Problem   events.Problem `cbor:"8,keyasint,omitzero"`

	// answered counts its first nodes that are known to have an instance or to have ended.
	answered int
}

// Launches returns the unsettled launches, oldest first.
func (s *State) Launches() []*Launch { return s.is.Launches }

// Launch returns an unsettled launch, or nil.
func (s *State) Launch(id events.UUID) *Launch {
	for _, launch := range s.is.Launches {
		if launch.Command.ID == id {
			return launch
		}
	}
	return nil
}

// Ungranted returns the nodes of a launch that still have no instance, cancelled ones included.
func (s *State) Ungranted(launch *Launch) []*Node {
	var nodes []*Node
	for i := range launch.size() {
		if node := s.ungranted(launch, i); node != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (l *Launch) size() int { return min(l.Command.Count, MaxNodes+1) }

// ungranted returns the node at a position in a launch if it still has no instance, and otherwise nil.
func (s *State) ungranted(launch *Launch, position int) *Node {
	if node := s.living(launch.Command.First + events.NodeID(position)); node != nil && node.Instance.ID == "" {
		return node
	}
	return nil
}

func (s *State) launch(command *events.Launch) {
	if command.First <= s.is.LastID {
		return
	}
	launch := &Launch{Command: *command, Began: s.is.Now, LastCall: s.is.Now, InFlight: true}
	launch.Command.Purposes, launch.Command.Count = nil, min(command.Count, MaxNodes+1-len(s.byID))
	var replaces events.NodeID
	for _, id := range command.Replaces {
		s.onNode(id, func(old *Node) {
			replaces = id
			old.Successors++
			old.Succeeded = s.is.Now.Time
		})
	}
	purposes, used := command.Purposes, 0
	for i := range launch.Command.Count {
		node := s.addNode(command.First + events.NodeID(i))
		node.Type, node.Launch, node.Replaces = command.Type, command.ID, replaces
		if !s.firstPolicy {
			node.Subnet = command.Subnet
		}
		s.takeBaseline(node)
		launch.LaunchHash = node.LaunchHash
		if len(purposes) > 0 {
			node.Purpose = purposes[0].Shares
			s.noteNewcomer(node)
			used++
			if used >= purposes[0].Nodes {
				purposes, used = purposes[1:], 0
			}
		}
		if !s.firstPolicy {
			node.Selectors = s.selectorsFor(node)
		}
	}
	s.is.Launches = append(s.is.Launches, launch)
}

// takeBaseline gives a node the config's current hashes, so that only later edits replace or update it.
func (s *State) takeBaseline(node *Node) {
	if nodeType := s.is.Policy.Type(node.Type); nodeType != nil {
		node.LaunchHash, node.SetupHash = nodeType.LaunchHash, nodeType.SetupHash
		node.FilesHash = s.is.Policy.FilesHash
	}
	s.markOutdated(node)
}

func (s *State) repeatLaunch(id events.UUID) {
	if launch := s.Launch(id); launch != nil {
		launch.InFlight, launch.LastCall = true, s.is.Now
	}
}

func (s *State) launchSucceeded(id events.UUID) {
	if launch := s.Launch(id); launch != nil {
		s.granted(launch)
		launch.Problem = events.Problem{
			Class: events.ProblemCapacity, Message: "the provider granted fewer instances than were asked for",
		}
		s.settle(launch)
	}
}

func (s *State) launchFailed(failed *events.LaunchFailed) {
	launch := s.Launch(failed.Launch)
	if launch == nil {
		return
	}
	launch.InFlight, launch.LastCall, launch.Problem = false, s.is.Now, failed.Problem
	launch.Failures++
	class := failed.Problem.Class
	answered := class == events.ProblemCapacity || class == events.ProblemQuota || class == events.ProblemConfig
	// An authentication error does not tell whether an earlier attempt launched instances.
	if answered || (class == events.ProblemDenied && !launch.Uncertain) {
		s.refused(launch)
		s.settle(launch)
		return
	}
	launch.Uncertain = launch.Uncertain || class != events.ProblemThrottled
	s.settleIfGranted(launch)
}

func (s *State) settleIfGranted(launch *Launch) {
	if launch == nil || launch.InFlight {
		return
	}
	for ; launch.answered < launch.size(); launch.answered++ {
		if s.ungranted(launch, launch.answered) != nil {
			return
		}
	}
	s.settle(launch)
}

// settle closes a launch and ends the nodes that it did not get.
func (s *State) settle(launch *Launch) {
	if launch == nil {
		return
	}
	for _, node := range s.Ungranted(launch) {
		s.end(node, events.RemovedLaunchFailed)
		node.Removal.Problem = launch.Problem
	}
	s.is.Launches = slices.DeleteFunc(s.is.Launches, func(other *Launch) bool { return other == launch })
}
