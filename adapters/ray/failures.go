package ray

import (
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// A call keeps failing once it has failed this often in a row, over at least this long.
	persistentFailures, persistentFor = 3, 30 * time.Second
	// forgetFailuresAfter clears the failures of a call that is no longer made. It is above the longest pause between
	// reads of the holders.
	forgetFailuresAfter = 10 * time.Minute
)

// failures follows the calls to one cluster that have failed since they last succeeded.
type failures struct {
	now func() time.Time

	mu       sync.Mutex
	byMethod map[string]streak
}

// A streak keeps its first error, so that one whose text varies is logged once.
type streak struct {
	err         error
	count       int
	first, last time.Time
}

func (f *failures) succeeded(method string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.byMethod, method)
}

func (f *failures) failed(method string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, s := f.now(), f.byMethod[method]
	if s.err == nil || s.forgotten(now) {
		s = streak{err: err, first: now}
	}
	s.count, s.last = s.count+1, now
	f.byMethod[method] = s
}

func (s streak) forgotten(now time.Time) bool {
	return now.Sub(s.last) > forgetFailuresAfter && !errors.Is(s.err, errUnknownCall)
}

// outage is called when the head cannot be read at all. That explains every failure but an unknown call, so they are
// dropped.
func (f *failures) outage() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byMethod, func(_ string, s streak) bool { return !errors.Is(s.err, errUnknownCall) })
}

// persistent lists the calls that keep failing. One that this Ray does not know is among them at once.
func (f *failures) persistent() (calls []events.FailingCall) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, method := range slices.Sorted(maps.Keys(f.byMethod)) {
		s := f.byMethod[method]
		lasting := s.count >= persistentFailures && s.last.Sub(s.first) >= persistentFor && !s.forgotten(f.now())
		if unknown := errors.Is(s.err, errUnknownCall); unknown || lasting {
			calls = append(calls, events.FailingCall{Call: path.Base(method), Error: s.err.Error(), Unknown: unknown})
		}
	}
	return calls
}
