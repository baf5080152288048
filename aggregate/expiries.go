package aggregate

import (
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Expiry is a warning in force that a job's leftovers will be ended or, with no Job, that request_resources will be
// dropped.
type Expiry struct {
	Job string `cbor:"1,keyasint,omitempty"`
	// Warned is when it was given, and In how far ahead.
	Warned Moment        `cbor:"2,keyasint"`
	In     time.Duration `cbor:"3,keyasint,omitempty"`
	// LastJobEndMS is the cluster's at that time. If the cluster's differs now, a driver has run since.
	LastJobEndMS int64 `cbor:"4,keyasint,omitempty"`
	// Tries counts the calls. The latest began or ended at log time Tried, and gave Outcome.
	Tries    int            `cbor:"5,keyasint,omitempty"`
	Tried    time.Duration  `cbor:"6,keyasint,omitempty"`
	InFlight bool           `cbor:"7,keyasint,omitempty"`
	Outcome  events.Expired `cbor:"8,keyasint,omitzero"`
}

// Expiries returns the warnings that stand, sorted by job.
func (s *State) Expiries() []Expiry { return s.is.Expiries }

// Expiry returns the warning for a job's leftovers or, given "", for request_resources. It is nil if there is none.
func (s *State) Expiry(job string) *Expiry {
	if at, found := s.findExpiry(job); found {
		return &s.is.Expiries[at]
	}
	return nil
}

func (s *State) findExpiry(job string) (int, bool) {
	byJob := func(each Expiry, job string) int { return strings.Compare(each.Job, job) }
	return slices.BinarySearchFunc(s.is.Expiries, job, byJob)
}

func (s *State) expiryWarning(warning *events.ExpiryWarning) {
	at, found := s.findExpiry(warning.Job)
	if found {
		s.is.Expiries = slices.Delete(s.is.Expiries, at, at+1)
	}
	if !warning.Withdrawn {
		s.is.Expiries = slices.Insert(s.is.Expiries, at, Expiry{
			Job: warning.Job, Warned: s.is.Now, In: warning.In, LastJobEndMS: s.is.Cluster.LastJobEndMS,
		})
	}
}

func (s *State) expire(job string) {
	if expiry := s.Expiry(job); expiry != nil {
		expiry.Tries, expiry.Tried, expiry.InFlight = expiry.Tries+1, s.is.Now.Time, true
	}
}

func (s *State) expired(outcome *events.Expired) {
	if expiry := s.Expiry(outcome.Job); expiry != nil {
		expiry.Tried, expiry.InFlight, expiry.Outcome = s.is.Now.Time, false, *outcome
	}
}
