package aggregate

import (
	"cmp"

	"github.com/tidelog/tidelog/events"
)

// Update is a node's latest updater.
type Update struct {
	ID       events.UUID       `cbor:"1,keyasint,omitzero"`
	Mode     events.UpdateMode `cbor:"2,keyasint,omitempty"`
	InFlight bool              `cbor:"3,keyasint,omitempty"`
	// Step is the one that runs, or ran last, and StepBegan is since when.
	Step      string `cbor:"4,keyasint,omitempty"`
	StepBegan Moment `cbor:"5,keyasint,omitzero"`
	// Exited is zero while the updater runs, and if it was cut off.
	Exited Moment `cbor:"6,keyasint,omitzero"`
	Error  string `cbor:"7,keyasint,omitempty"`
	// Failures counts the updaters that failed in a row.
	Failures int `cbor:"8,keyasint,omitempty"`
	// The hashes that the node will have if the updater succeeds.
	SetupHash string `cbor:"9,keyasint,omitempty"`
	FilesHash string `cbor:"10,keyasint,omitempty"`
	// From is the phase that the node had before.
	From Phase `cbor:"11,keyasint,omitempty"`
}

// Vacating is a drain after which the node is updated.
type Vacating struct {
	InFlight bool `cbor:"1,keyasint,omitempty"`
	// Accepted is when Ray agreed.
	Accepted Moment `cbor:"2,keyasint,omitzero"`
}

// MeetsNewHead reports whether a lost node has never been with the current head, as after `ray up`. Its recovery then
// first brings it up to date, as the new head's jobs expect the new files.
func (n *Node) MeetsNewHead() bool { return n.CutOff || n.Joined.IsZero() }

func (s *State) update(node *Node, command *events.Update) {
	if node.Phase.Leaving() {
		node.Note = "an update was ordered while the node was leaving"
		return
	}
	node.Update = Update{
		ID: command.ID, Mode: command.Mode, InFlight: true, StepBegan: s.is.Now, Failures: node.Update.Failures,
		SetupHash: node.SetupHash, FilesHash: node.FilesHash, From: node.Phase,
	}
	if !node.Queued.IsZero() {
		node.QueueTime, node.Queued = node.QueueTime+s.is.Now.Fresh-node.Queued.Fresh, Moment{}
	}
	catchesUp := command.Mode == events.UpdateRecover && node.MeetsNewHead() && !s.firstPolicy
	if command.Mode != events.UpdateRecover || catchesUp {
		node.Update.FilesHash = s.is.Policy.FilesHash
	}
	runsSetup := command.Mode == events.UpdateSetup || command.Mode == events.UpdateInPlace || catchesUp
	if nodeType := s.is.Policy.Type(node.Type); nodeType != nil && runsSetup {
		node.Update.SetupHash = nodeType.SetupHash
	}
	switch command.Mode {
	case events.UpdateSetup:
		// Ray may join, and the daemon restart, before the updater reports. That must not look like a change.
		node.Phase, node.SetupHash = SettingUp, node.Update.SetupHash
	case events.UpdateRecover:
		node.Phase = Recovering
	default:
		node.Phase = Updating
	}
}

func (s *State) updaterStep(node *Node, step *events.UpdaterStep) {
	if node.Update.ID == step.Update {
		node.Update.Step, node.Update.StepBegan = step.Step, s.is.Now
	}
}

func (s *State) updaterExited(node *Node, exit *events.UpdaterExited) {
	update := &node.Update
	if update.ID != exit.Update || !update.InFlight {
		return
	}
	if exit.Interrupted {
		s.updaterCutOff(node)
		return
	}
	update.InFlight, update.Exited, update.Error = false, s.is.Now, exit.Error
	if node.Phase == Updating {
		node.Phase, node.Vacating = Running, nil
	}
	inPlace := update.Mode == events.UpdateInPlace || update.Mode == events.UpdateSync
	if exit.Error != "" {
		update.Failures++
		if inPlace {
			// A recovery may follow, and succeed, which says nothing about the update.
			update.Failures = 1 + cmp.Or(node.Behind, &Update{}).Failures
			node.Behind = new(*update)
		}
		return
	}
	installed := update.Mode == events.UpdateInPlace || update.SetupHash != node.SetupHash
	if node.Behind != nil && (installed || update.Mode == node.Behind.Mode) {
		node.Behind = nil
	}
	update.Failures, node.SetupHash, node.FilesHash = 0, update.SetupHash, update.FilesHash
	if node.Phase == SettingUp {
		node.Phase = Joining
	}
	if !node.Lost.IsZero() {
		node.Lost = s.is.Now
	}
}

// updaterCutOff ends an update without an outcome. The rules judge the node again, as Ray may run on it and have work.
func (s *State) updaterCutOff(node *Node) {
	node.Update.InFlight = false
	switch {
	case node.Phase == SettingUp:
		s.mark(&node.Queued, true)
	case node.Phase == Updating && node.Alive && !s.firstPolicy:
		node.Phase, node.Vacating = Running, nil
	}
}
