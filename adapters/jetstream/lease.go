package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	leaseBucket = "tidelog-leases"
	// leaseRoom holds the leases of some thousand clusters.
	leaseRoom   = 1 << 20
	defaultTerm = 12 * time.Second
)

// LeaseOptions configures [Cluster.Acquire].
type LeaseOptions struct {
	// Term is how long a lease must go unrenewed before it is taken. The default is 12 s.
	Term time.Duration
	// Standby is called once, if another daemon holds the lease. Renewed is called whenever that one
	// shows that it is alive, and its error ends the wait.
	Standby func()
	Renewed func() error
}

// Lease is the right to write a cluster's log and act on it. It is a [dispatch.Leased].
//
// No clocks are compared. A rival takes the lease after seeing one revision for a whole term. The holder trusts it for
// five sixths of a term from before it sent that revision, so it always stops first. A holder that is paused just after
// checking the lease can still make that one call, which is why launches are idempotent.
type Lease struct {
	cluster *Cluster
	bucket  js.KeyValue
	id      string
	term    time.Duration
	stop    context.CancelFunc
	stopped chan struct{}
	// revision belongs to whoever writes the key: Acquire, then the renewing goroutine, then Release.
	revision uint64

	mu      sync.Mutex
	head    Head
	renewed time.Time
	lost    bool
}

// Head names a record that was acknowledged. The lease carries the latest from holder to holder,
// outside the stream, so that a stream that has lost its tail is noticed on any machine.
type Head struct {
	Seq  events.Seq
	Hash events.Hash
}

type leaseValue struct {
	// Holder is empty after a release.
	Holder string        `json:"holder"`
	Term   time.Duration `json:"term_ns"`
	Seq    uint64        `json:"head_seq"`
	Hash   []byte        `json:"head_hash"`
}

// Acquire blocks until it has the lease, and then renews it until Release.
func (c *Cluster) Acquire(ctx context.Context, options LeaseOptions) (*Lease, error) {
	l := &Lease{cluster: c, id: rand.Text(), term: cmp.Or(options.Term, defaultTerm), stopped: make(chan struct{})}
	err := c.ask(ctx, func(ctx context.Context, to *link) (err error) {
		l.bucket, err = to.api.KeyValue(ctx, leaseBucket)
		return err
	})
	if errors.Is(err, js.ErrBucketNotFound) {
		err = c.createSized(ctx, leaseRoom, func(ctx context.Context, to *link, maxBytes int64) (err error) {
			config := js.KeyValueConfig{Bucket: leaseBucket, Replicas: c.replicas, MaxBytes: maxBytes}
			l.bucket, err = to.api.CreateKeyValue(ctx, config)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the lease, which needs JetStream on %d servers: %w", c.replicas, err)
	}
	if err := l.await(ctx, options); err != nil {
		return nil, err
	}
	var renewing context.Context
	renewing, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keep(renewing)
	return l, nil
}

func (l *Lease) await(ctx context.Context, options LeaseOptions) error {
	var since time.Time
	for ok := true; ok; ok = retry.Sleep(ctx, l.term/24) == nil {
		value, revision, err := l.read(ctx)
		if err != nil {
			continue
		}
		held := value.Holder != "" && value.Holder != l.id
		if held && since.IsZero() && options.Standby != nil {
			options.Standby()
		}
		// A replica that lags shows an older revision, which is no sign of life.
		if revision > l.revision || revision == 0 {
			if held && !since.IsZero() && options.Renewed != nil {
				if err := options.Renewed(); err != nil {
					return err
				}
			}
			l.revision = revision
			if held {
				since = time.Now()
			}
		}
		if held && time.Since(since) < max(l.term, value.Term) {
			continue
		}
		l.revision, l.head = revision, value.head()
		if l.write(ctx, l.id) == nil {
			return nil
		}
	}
	return ctx.Err()
}

func (l *Lease) read(ctx context.Context) (leaseValue, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cluster.patience)
	defer cancel()
	entry, err := l.bucket.Get(ctx, l.cluster.token)
	if errors.Is(err, js.ErrKeyNotFound) {
		return leaseValue{}, 0, nil
	} else if err != nil {
		return leaseValue{}, 0, err
	}
	var value leaseValue
	if json.Unmarshal(entry.Value(), &value) != nil {
		value = leaseValue{Holder: "unknown"}
	}
	return value, entry.Revision(), nil
}

// write replaces the revision that this daemon last saw, and fails if there is a later one.
func (l *Lease) write(ctx context.Context, holder string) error {
	head := l.Head()
	value, err := json.Marshal(leaseValue{Holder: holder, Term: l.term, Seq: uint64(head.Seq), Hash: head.Hash[:]})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, l.cluster.patience)
	defer cancel()
	sent := time.Now()
	var revision uint64
	if l.revision == 0 {
		revision, err = l.bucket.Create(ctx, l.cluster.token, value)
	} else {
		revision, err = l.bucket.Update(ctx, l.cluster.token, value, l.revision)
	}
	if err != nil {
		return err
	}
	l.revision = revision
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = sent
	return nil
}

func (l *Lease) keep(ctx context.Context) {
	defer close(l.stopped)
	for wait := l.term / 12; retry.Sleep(ctx, wait) == nil; {
		// A write that Release cut off would leave the revision in doubt.
		err := l.write(context.WithoutCancel(ctx), l.id)
		wait = l.term / 12
		if err != nil {
			wait = l.term / 48
		}
		if wrongSequence(err) && !l.stillOurs(ctx) {
			l.end()
			return
		}
	}
}

// stillOurs reports whether a refused renewal is due to a lost acknowledgement, and not to a take-over. If it cannot
// tell, it returns true: the lease then runs out unless a later write succeeds.
func (l *Lease) stillOurs(ctx context.Context) bool {
	value, revision, err := l.read(ctx)
	if err != nil || (revision != 0 && revision <= l.revision) {
		return true
	}
	if value.Holder != l.id {
		return false
	}
	l.revision = revision
	return true
}

func (l *Lease) end() (wasHeld bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasHeld, l.lost = !l.lost, true
	return wasHeld
}

// CheckLease implements [dispatch.Leased].
func (l *Lease) CheckLease() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost {
		return fmt.Errorf("%w: it holds the lease of %s", dispatch.ErrFenced, l.cluster.where)
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	if age := max(time.Since(l.renewed), time.Since(l.renewed.Round(0))); age > l.term*5/6 {
		return fmt.Errorf("the lease of %s was last renewed %s ago: are the NATS servers reachable?",
			l.cluster.where, age.Round(time.Second))
	}
	return nil
}

// Head returns the latest head that this or an earlier holder has noted.
func (l *Lease) Head() Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// NoteHead has the next renewal carry head.
func (l *Lease) NoteHead(head Head) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.head = head
}

// Release gives the lease up, so that a standby need not wait for it to run out.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	<-l.stopped
	if !l.end() {
		return nil
	}
	if err := l.write(ctx, ""); err != nil && !wrongSequence(err) {
		return fmt.Errorf("releasing the lease of %s: %w", l.cluster.where, err)
	}
	return nil
}

// NotedHead returns the head that the lease carries, without trying to acquire it.
func (c *Cluster) NotedHead(ctx context.Context) (head Head, err error) {
	err = c.ask(ctx, func(ctx context.Context, to *link) error {
		bucket, err := to.api.KeyValue(ctx, leaseBucket)
		if errors.Is(err, js.ErrBucketNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		value, _, err := (&Lease{cluster: c, bucket: bucket}).read(ctx)
		head = value.head()
		return err
	})
	return head, err
}

func (v leaseValue) head() Head {
	head := Head{Seq: events.Seq(v.Seq)}
	copy(head.Hash[:], v.Hash)
	return head
}
