package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Configure puts a policy in force at the next step. It may be called from any goroutine.
func (l *Loop) Configure(policy events.Policy) { l.post(func() { l.notePolicy(policy) }) }

// RejectConfig logs that an edit could not be used. It may be called from any goroutine.
func (l *Loop) RejectConfig(err error) {
	l.post(func() {
		if text := l.clean(err.Error()); text != l.state.Cluster().ConfigError {
			l.journal.Note(&events.ConfigRejected{Error: text})
		}
	})
}

func (l *Loop) notePolicy(policy events.Policy) {
	cluster := l.state.Cluster()
	if cluster.Configured.IsZero() || cluster.ConfigError != "" || !samePolicy(policy, *l.state.Written()) {
		l.journal.Note(&events.ConfigChanged{Policy: policy})
		l.prices.distrust()
	}
}

// samePolicy compares policies as they are stored, since one from the log has nil where a config has an empty list.
func samePolicy(a, b events.Policy) bool {
	storedA, errA := events.Encode(&events.ConfigChanged{Policy: a})
	storedB, errB := events.Encode(&events.ConfigChanged{Policy: b})
	return errA == nil && errB == nil && bytes.Equal(storedA, storedB)
}

// Receipt is the outcome of an operator's request.
type Receipt struct {
	done chan struct{}
	loop *Loop
	seq  events.Seq
	err  error
}

// Intervene logs an operator's fact at the next step. fact makes it from the state at that moment, or
// refuses with an error. It may be called from any goroutine.
func (l *Loop) Intervene(fact func(*aggregate.State) (events.Event, error)) *Receipt {
	receipt := &Receipt{done: make(chan struct{}), loop: l}
	l.post(func() {
		var event events.Event
		event, receipt.err = fact(l.state)
		if receipt.err != nil {
			close(receipt.done)
			return
		}
		l.journal.Note(event)
		l.committed = append(l.committed, func(seq events.Seq) {
			receipt.seq = seq
			close(receipt.done)
		})
	})
	return receipt
}

// Wait returns where in the log the fact is, once it is there. If the loop or ctx ends first, a fact that has been
// made may yet turn out to be stored.
func (r *Receipt) Wait(ctx context.Context) (events.Seq, error) {
	select {
	case <-r.done:
	case <-r.loop.done:
	case <-ctx.Done():
	}
	select {
	case <-r.done:
		return r.seq, r.err
	default:
		return 0, cmp.Or(ctx.Err(), errors.New("the daemon stopped before it had logged the request"))
	}
}
