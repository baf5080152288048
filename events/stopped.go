package events

import "time"

// Prospect says whether a stopped worker can be started again and, if it cannot, why.
type Prospect string

// The prospects.
const (
	ProspectReusable Prospect = "reusable"
	ProspectOutdated Prospect = "outdated"  // its type has another launch hash now
	ProspectTypeGone Prospect = "type_gone" // the config lacks its type
	ProspectSpot     Prospect = "spot"      // only the provider can start it
	ProspectBroken   Prospect = "broken"    // it did not start, or was not set up, when it was last tried
	ProspectReuseOff Prospect = "reuse_off" // the config has stopped workers not reused
)

// StoppedWorker is an instance that is no node, and whose disks are still billed.
type StoppedWorker struct {
	Instance string   `cbor:"1,keyasint" json:"instance"`
	Type     string   `cbor:"2,keyasint,omitempty" json:"type"`
	Prospect Prospect `cbor:"3,keyasint,omitempty" json:"prospect"`
}

// StoppedChanged has the stopped workers that are new or have another prospect, and those that a listing no longer
// shows as stopped.
type StoppedChanged struct {
	Set  []StoppedWorker `cbor:"1,keyasint,omitempty" json:"set,omitempty"`
	Gone []string        `cbor:"2,keyasint,omitempty" json:"gone,omitempty"`
}

// Sweep terminates stopped workers that can never be reused. One is under way at a time.
type Sweep struct {
	Workers []StoppedWorker `cbor:"1,keyasint" json:"workers"`
}

// Swept is the outcome of a Sweep. With no Problem, the instances that it does not name had changed, and were spared.
type Swept struct {
	Terminated []string `cbor:"1,keyasint,omitempty" json:"terminated,omitempty"`
	Problem    Problem  `cbor:"2,keyasint,omitzero" json:"problem,omitzero"`
}

// SweepGrace returns how long a stopped worker that cannot be reused stays, so that a slip in the config can be taken
// back. It is what an idle worker gets, but long enough for listings to catch up, and never hours.
func (p *Policy) SweepGrace() time.Duration {
	const longest = 10 * time.Minute
	return max(p.VanishTimeout, min(p.IdleTimeout, longest))
}
