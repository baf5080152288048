package setup

import (
	"context"
	"fmt"
	"sync"
)

// A barrier holds back the start commands of a TPU slice's hosts until all that are being set up have come that far. A
// job would otherwise take the first host, and keep a slice whose other hosts go on to fail.
type barrier struct {
	mutex sync.Mutex
	// bySlice has a group for as long as one of the slice's hosts is on its way to the start commands.
	bySlice map[string]*group
}

type group struct {
	preparing int
	// ready is closed when none is preparing any more. failure is then the earliest error, if there was one.
	ready   chan struct{}
	failure error
}

// A member is one host's place in a group.
type member struct {
	group *group
	// arrive says that the host is ready, or has failed. Only the first call counts.
	arrive func(error)
}

// join does not wait for hosts whose update has yet to begin, as max_concurrent_updates may keep them waiting for this
// one.
func (m *barrier) join(slice, host string) *member {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	g := m.bySlice[slice]
	if g == nil {
		g = &group{ready: make(chan struct{})}
		m.bySlice[slice] = g
	}
	g.preparing++
	arrived := false
	return &member{group: g, arrive: func(err error) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if arrived {
			return
		}
		arrived, g.preparing = true, g.preparing-1
		if err != nil && g.failure == nil {
			g.failure = fmt.Errorf("%s: %w", host, err)
		}
		if g.preparing == 0 {
			close(g.ready)
			delete(m.bySlice, slice)
		}
	}}
}

func (u *update) awaitOtherHosts(ctx context.Context) error {
	if u.member == nil {
		return nil
	}
	u.member.arrive(nil)
	return u.step(ctx, "waiting for the slice's other hosts", func(ctx context.Context) error {
		select {
		case <-u.member.group.ready:
			return u.member.group.failure
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
