package onprem

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

type condition int

const (
	healthy  condition = iota
	down               // refuses at once
	silent             // never answers
	stubborn           // answers, but its Ray does not stop
)

// rack stands in for the hosts and their name service. Host "x" has the address 192.0.2.<x's byte>.
type rack struct {
	t               *testing.T
	rayDir, dataDir string
	config          atomic.Pointer[clusteryaml.Config]

	mutex      sync.Mutex
	conditions map[string]condition
	noResolver bool
	calls      []string
	warnings   []string
}

func newRack(t *testing.T, workers ...string) *rack {
	r := &rack{t: t, rayDir: t.TempDir(), dataDir: t.TempDir(), conditions: map[string]condition{}}
	r.configure("c", workers...)
	return r
}

func (r *rack) configure(cluster string, workers ...string) {
	r.t.Helper()
	text := fmt.Sprintf("cluster_name: %s\nauth: {ssh_user: u}\nprovider: {type: local, head_ip: head, worker_ips: [%s]}", cluster, strings.Join(workers, ", "))
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{Getenv: func(string) string { return "" }})
	must(r.t, err)
	r.config.Store(config)
}

func (r *rack) provider() *Provider {
	r.t.Helper()
	p, err := New(Options{Config: r.config.Load, DataDir: r.dataDir, RayDir: r.rayDir, Remote: r, Lookup: r.lookup, Warn: func(message string) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.warnings = append(r.warnings, message)
	}})
	must(r.t, err)
	return p
}

func (r *rack) lookup(_ context.Context, name string) ([]netip.Addr, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.noResolver {
		return nil, errors.New("no resolver")
	}
	return []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.AddrFrom4([4]byte{192, 0, 2, name[0]})}, nil
}

func (r *rack) set(name string, to condition) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.conditions[name] = to
}

func (r *rack) reach(ctx context.Context, name, call string) (condition, error) {
	r.mutex.Lock()
	r.calls = append(r.calls, call)
	state := r.conditions[name]
	r.mutex.Unlock()
	switch state {
	case down:
		return state, errors.New("no route to the host")
	case silent:
		<-ctx.Done()
		return state, ctx.Err()
	}
	return state, nil
}

func (r *rack) Probe(ctx context.Context, host events.Instance) error {
	_, err := r.reach(ctx, host.ID, "probe "+host.ID)
	return err
}

func (r *rack) StopRay(ctx context.Context, host events.Instance, onlyOf string) (bool, error) {
	state, err := r.reach(ctx, host.ID, strings.TrimSpace("stop "+host.ID+" "+onlyOf))
	if state == stubborn {
		return true, errors.New("exit status 1")
	}
	return err == nil, err
}

// expectCalls checks what has reached the hosts since it was last called.
func (r *rack) expectCalls(want ...string) {
	r.t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if slices.Sort(r.calls); !slices.Equal(r.calls, want) {
		r.t.Errorf("calls = %q, want %q", r.calls, want)
	}
	r.calls = nil
}

func (r *rack) expectWarning(part string) {
	r.t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !strings.Contains(strings.Join(r.warnings, "\n"), part) {
		r.t.Errorf("no warning has %q: %q", part, r.warnings)
	}
}

func (r *rack) rayFile() string { return filepath.Join(r.rayDir, "cluster-c.state") }

func (r *rack) rayState() state {
	r.t.Helper()
	data, err := os.ReadFile(r.rayFile())
	must(r.t, err)
	var hosts state
	must(r.t, json.Unmarshal(data, &hosts))
	return hosts
}

func request(count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: table.LocalType, Count: count}
}

func expectLaunch(t *testing.T, p *Provider, count int, want ...string) {
	t.Helper()
	granted, err := p.Launch(t.Context(), request(count))
	must(t, err)
	var got []string
	for _, each := range granted {
		got = append(got, each.ID)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("granted %q, want %q", got, want)
	}
}

func expectNoCapacity(t *testing.T, p *Provider, part string) {
	t.Helper()
	_, err := p.Launch(t.Context(), request(1))
	if problem, ok := errors.AsType[*events.Problem](err); !ok || problem.Class != events.ProblemCapacity || !strings.Contains(problem.Message, part) {
		t.Fatalf("got %v, want a capacity problem with %q", err, part)
	}
}

func expectListing(t *testing.T, p *Provider, want string) []events.Instance {
	t.Helper()
	listed, err := p.List(t.Context())
	must(t, err)
	var got []string
	for _, each := range listed {
		got = append(got, each.ID+":"+string(each.State))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("listed %q, want %q", got, want)
	}
	return listed
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
