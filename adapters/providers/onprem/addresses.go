package onprem

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	addressLife = 30 * time.Second
	lookupLimit = 3 * time.Second
	// parallelHosts bounds the lookups, and the ssh processes, of one call.
	parallelHosts = 64
)

// addresses resolves hosts' names. A name keeps its last address while the resolver fails.
type addresses struct {
	lookup func(context.Context, string) ([]netip.Addr, error)
	mutex  sync.Mutex
	known  map[string]address
}

type address struct {
	ip    string
	asked time.Time
}

// of gives "" for a name that has never resolved. It may still be an alias in the user's ssh config.
func (a *addresses) of(ctx context.Context, names []string) map[string]string {
	var lookups errgroup.Group
	lookups.SetLimit(parallelHosts)
	for _, name := range names {
		lookups.Go(func() error {
			a.refresh(ctx, name)
			return nil
		})
	}
	_ = lookups.Wait()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	ips := make(map[string]string, len(names))
	for _, name := range names {
		ips[name] = a.known[name].ip
	}
	return ips
}

func (a *addresses) refresh(ctx context.Context, name string) {
	a.mutex.Lock()
	entry := a.known[name]
	a.mutex.Unlock()
	if time.Since(entry.asked) < addressLife {
		return
	}
	if ip := a.resolve(ctx, name, entry.ip); ip != "" {
		entry.ip = ip
	} else if ctx.Err() != nil {
		return
	}
	entry.asked = time.Now()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.known[name] = entry
}

// resolve keeps to the current address of a name that has several, and otherwise prefers IPv4, as Ray does.
func (a *addresses) resolve(ctx context.Context, name, current string) string {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.String()
	}
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	found, _ := a.lookup(ctx, name)
	var best netip.Addr
	for _, ip := range found {
		ip = ip.Unmap()
		if ip.String() == current {
			return current
		}
		if !best.IsValid() || ip.Is4() && !best.Is4() {
			best = ip
		}
	}
	if !best.IsValid() {
		return ""
	}
	return best.String()
}
