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
	ProspectReuseOff Prospect = "reuse_off" // cache_stopped_nodes is off
	// ProspectKeyUnreadable is that of a worker whose launch hash cannot be checked without a key file.
	// It is neither reused nor swept.
	ProspectKeyUnreadable Prospect = "key_unreadable"
)

// Useless reports whether a worker with this prospect is to be terminated.
func (p Prospect) Useless() bool { return p != ProspectReusable && p != ProspectKeyUnreadable }

// Condition is what a worker's prospect depends on, apart from its type.
type Condition struct {
	// LaunchHash is the LaunchHash or KeylessHash of its type that it has, or had under an earlier config.
	// Unmatched says that it is not known to have had any.
	LaunchHash string `cbor:"1,keyasint,omitempty" json:"launch_hash,omitempty"`
	Unmatched  bool   `cbor:"2,keyasint,omitempty" json:"unmatched,omitempty"`
	Spot       bool   `cbor:"3,keyasint,omitempty" json:"spot,omitempty"`
	// Faulty says that it could not be started, and Unfinished that it was reused and its set-up did not end.
	Faulty     bool `cbor:"4,keyasint,omitempty" json:"faulty,omitempty"`
	Unfinished bool `cbor:"5,keyasint,omitempty" json:"unfinished,omitempty"`
}

// ProspectOf says whether a launch would start a worker again, once it is stopped. Providers and previews go by it.
func (p *Policy) ProspectOf(nodeType string, worker Condition) Prospect {
	t := p.Type(nodeType)
	current := t != nil && !worker.Unmatched &&
		(worker.LaunchHash == t.LaunchHash || (t.KeylessHash != "" && worker.LaunchHash == t.KeylessHash))
	switch {
	case worker.Spot:
		return ProspectSpot
	case t == nil:
		return ProspectTypeGone
	case !current && len(p.UnreadableKeys) == 0:
		return ProspectOutdated
	case p.CacheStopped != nil && !*p.CacheStopped:
		return ProspectReuseOff
	case worker.Faulty || (worker.Unfinished && p.Updaters):
		// A broken disk would otherwise be picked for every launch.
		return ProspectBroken
	case !current:
		return ProspectKeyUnreadable
	}
	return ProspectReusable
}

// StoppedWorker is a stopped instance. It is not a node, but its disks are still billed.
type StoppedWorker struct {
	Instance string   `cbor:"1,keyasint" json:"instance"`
	Type     string   `cbor:"2,keyasint,omitempty" json:"type"`
	Prospect Prospect `cbor:"3,keyasint,omitempty" json:"prospect"`
	// Condition lets it be judged under another config. A Sweep leaves it out.
	Condition Condition `cbor:"4,keyasint,omitzero" json:"condition,omitzero"`
}

// StoppedChanged has the stopped workers that are new or have another prospect or condition, and those that a
// listing no longer shows as stopped.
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

// SweepGrace returns how long a stopped worker that cannot be reused stays, so that a mistake in the config can be
// undone. It is the idle timeout, but at most ten minutes, and at least long enough for listings to catch up.
func (p *Policy) SweepGrace() time.Duration {
	const longest = 10 * time.Minute
	return max(p.VanishTimeout, min(p.IdleTimeout, longest))
}
