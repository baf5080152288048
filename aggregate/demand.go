package aggregate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Waiting is a demand that Ray reports.
type Waiting struct {
	Key    events.DemandKey `cbor:"1,keyasint"`
	Demand events.Demand    `cbor:"2,keyasint"`
	// Since is when it began to wait, and ChangedSeq where its count was last logged.
	Since      Moment     `cbor:"3,keyasint"`
	ChangedSeq events.Seq `cbor:"4,keyasint,omitempty"`
	// Verdict is the latest one, given at VerdictSeq. Its reason has held since ReasonSince.
	Verdict     events.DemandVerdict `cbor:"5,keyasint,omitzero"`
	VerdictSeq  events.Seq           `cbor:"6,keyasint,omitempty"`
	ReasonSince Moment               `cbor:"7,keyasint,omitzero"`
	// Shortfalls go back two settle windows, oldest first. Before the first there was none.
	Shortfalls []ShortfallSample `cbor:"8,keyasint,omitempty"`

	// Moved is when its count last fell, or zero. FitsSince is since when running nodes have seemed to have room for it
	// although Ray places none. Crowded says that this has gone on too long, so that room on busy nodes no longer
	// counts.
	Moved     Moment `cbor:"9,keyasint,omitzero"`
	FitsSince Moment `cbor:"10,keyasint,omitzero"`
	Crowded   bool   `cbor:"11,keyasint,omitempty"`
	// Misfits are the types whose nodes have failed to run it.
	Misfits []Misfit `cbor:"12,keyasint,omitempty"`
	// Nudges counts the decisions that nudged nodes for it since it last moved, and Nudged is the latest.
	Nudges int    `cbor:"13,keyasint,omitempty"`
	Nudged Moment `cbor:"14,keyasint,omitzero"`
	// Waiters are the actors, tasks or placement group behind it, as far as Ray's tables tell.
	Waiters []events.Holder `cbor:"15,keyasint,omitempty"`
}

// ShortfallSample is an [events.Shortfall], which holds from the view of Ray read at log time At.
type ShortfallSample struct {
	_           struct{} `cbor:",toarray"`
	At          time.Duration
	Now, AtPeak int
}

// Demands returns what waits, sorted by key.
func (s *State) Demands() []*Waiting { return s.is.Demands }

// Demand returns a waiting demand, or nil.
func (s *State) Demand(key events.DemandKey) *Waiting {
	if at, found := s.findDemand(key); found {
		return s.is.Demands[at]
	}
	return nil
}

func (s *State) findDemand(key events.DemandKey) (int, bool) {
	byKey := func(w *Waiting, key events.DemandKey) int { return cmp.Compare(w.Key, key) }
	return slices.BinarySearchFunc(s.is.Demands, key, byKey)
}

func (s *State) demandChanged(changed *events.DemandChanged) {
	for _, key := range changed.Gone {
		if at, found := s.findDemand(key); found {
			s.is.Demands = without(s.is.Demands, at)
		}
	}
	added := map[events.DemandKey]*Waiting{}
	for _, demand := range changed.Set {
		key := demand.Key()
		waiting := cmp.Or(s.Demand(key), added[key])
		if waiting == nil {
			waiting = &Waiting{Key: key, Since: s.is.Now}
			added[key] = waiting
		}
		if demand.Count < waiting.Demand.Count || len(demand.Bundles) < len(waiting.Demand.Bundles) {
			s.moved(waiting)
		}
		waiting.Demand, waiting.ChangedSeq = demand, s.is.Now.Seq
	}
	s.addDemands(added)
	s.forgetSpareIfUnasked()
}

// addDemands merges new demands into the sorted list from its end, which moves each of the others once at most.
func (s *State) addDemands(added map[events.DemandKey]*Waiting) {
	all := append(s.is.Demands, make([]*Waiting, len(added))...)
	for before, key := range slices.Backward(slices.Sorted(maps.Keys(added))) {
		at, _ := s.findDemand(key)
		copy(all[at+before+1:], s.is.Demands[at:])
		all[at+before], s.is.Demands = added[key], s.is.Demands[:at]
	}
	s.is.Demands = all
}

func (s *State) demandVerdict(waiting *Waiting, verdict *events.DemandVerdict) {
	if verdict.Reason != waiting.Verdict.Reason {
		waiting.ReasonSince = s.is.Now
	}
	waiting.Verdict, waiting.VerdictSeq = *verdict, s.is.Now.Seq
	s.reviseInstead(waiting.Key)
}

func (s *State) shortfall(waiting *Waiting, shortfall *events.Shortfall) {
	seenAt := s.is.Cluster.Ray.SeenAt
	samples := append(waiting.Shortfalls, ShortfallSample{At: seenAt, Now: shortfall.Now, AtPeak: shortfall.AtPeak})
	for len(samples) > 1 && samples[1].At <= seenAt-2*s.is.Policy.SettleWindow {
		samples = samples[1:]
	}
	waiting.Shortfalls = samples
}
