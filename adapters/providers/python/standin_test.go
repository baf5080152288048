package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const standInConfig = `
cluster_name: c
provider: {type: gcp, cache_stopped_nodes: true, api_key: hunter2-hunter2}
max_workers: 100
head_node_type: head
available_node_types:
  head: {resources: {CPU: 1}, node_config: {machineType: h}}
  cpu: {resources: {CPU: 2}, node_config: {machineType: c}}
  gpu: {resources: {GPU: 1}, node_config: {machineType: g}}
  tpu: {resources: {CPU: 1}, node_config: {acceleratorType: v4-32, runtimeVersion: r}}
`

// quirks are the ways in which real providers differ.
type quirks struct {
	traits
	dropsLaunchTag, dropsAllTags, returnsIDs, makesOne bool
	// lag is how long a new node stays out of listings, and takes how long a creation blocks.
	lag, takes time.Duration
}

type machine struct {
	node
	shown time.Time
}

// standIn takes the place of the child and the cloud behind it. It is meant for synctest's clock.
type standIn struct {
	*testing.T
	*Provider
	quirks
	config *clusteryaml.Config
	dir    string
	end    context.CancelFunc

	guard    sync.Mutex
	current  *session
	crashed  chan struct{}
	machines []*machine
	made     int
	calls    []string
	warnings []string
	revised  int
	// room is how many more nodes there are. refusal is raised once there are none, unless it is nil.
	room    int
	refusal *failure
	// intercept, if it returns an error, answers a call.
	intercept func(op string) error
}

func newStandIn(t *testing.T, q quirks) *standIn {
	config, err := clusteryaml.Parse("c.yaml", []byte(standInConfig), clusteryaml.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	s := &standIn{T: t, quirks: q, config: config, dir: t.TempDir(), room: 1000, end: func() {}, crashed: make(chan struct{})}
	s.add("head", map[string]string{raytags.Kind: "head", raytags.Type: "head"})
	s.restartDaemon()
	t.Cleanup(func() { s.end() })
	return s
}

func (s *standIn) add(id string, tags map[string]string) *machine {
	s.machines = append(s.machines, &machine{node: node{ID: id, State: events.InstanceRunning, Tags: tags, Addresses: []string{"10.0.0.1"}}})
	return s.machines[len(s.machines)-1]
}

func (s *standIn) change(do func()) {
	s.guard.Lock()
	defer s.guard.Unlock()
	do()
}

func (s *standIn) killChild() {
	s.change(func() {
		close(s.crashed)
		s.current, s.crashed = nil, make(chan struct{})
	})
}

func (s *standIn) restartDaemon() *Provider {
	s.end()
	s.killChild()
	ctx, end := context.WithCancel(context.Background())
	s.end = end
	s.Provider = newProvider(ctx, Options{
		Config: func() *clusteryaml.Config { return s.config }, Patience: time.Minute,
		Warn:    func(message string) { s.change(func() { s.warnings = append(s.warnings, message) }) },
		Revised: func() { s.revised++ },
	}, s.dir, s.openSession)
	return s.Provider
}

func (s *standIn) openSession() (*session, error) {
	s.guard.Lock()
	defer s.guard.Unlock()
	if s.current == nil {
		crashed := s.crashed
		s.current = &session{traits: s.traits, do: func(ctx context.Context, c call) error { return s.answer(ctx, c, crashed) }}
	}
	return s.current, nil
}

func (s *standIn) answer(ctx context.Context, c call, crashed chan struct{}) error {
	select {
	case <-crashed:
		return &lostError{"ended"}
	default:
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var result any
	var err error
	s.change(func() { result, err = s.perform(c) })
	if c.op == "create" && s.takes > 0 {
		select {
		case <-time.After(s.takes):
		case <-crashed:
			return &lostError{"ended"}
		}
	}
	if err != nil || c.result == nil {
		return err
	}
	encoded, _ := json.Marshal(result)
	return json.Unmarshal(encoded, c.result)
}

func (s *standIn) perform(c call) (any, error) {
	if s.intercept != nil {
		if err := s.intercept(c.op); err != nil {
			return nil, err
		}
	}
	args, _ := c.args.(named)
	id, _ := args["node_id"].(string)
	switch c.op {
	case "nodes":
		var nodes []node
		for _, each := range s.machines {
			if !time.Now().Before(each.shown) {
				nodes = append(nodes, each.node)
			}
		}
		return nodes, nil
	case "create":
		return s.create(c.args.(order))
	case "terminate":
		s.calls = append(s.calls, fmt.Sprint("terminate ", args["ids"]))
		s.remove(args["ids"].([]string)...)
		return nil, nil
	}
	s.calls = append(s.calls, c.op+" "+id)
	target := s.machine(id)
	if target == nil {
		return nil, &failure{Code: "KeyError", Message: id}
	}
	tags, _ := args["tags"].(map[string]string)
	maps.Copy(target.Tags, tags)
	switch c.op {
	case "terminate_unlisted":
		s.remove(id)
	case "stop":
		target.State = stopped
	case "restart":
		target.State = events.InstanceRunning
	}
	return nil, nil
}

func (s *standIn) create(o order) (ids []string, err error) {
	s.calls = append(s.calls, fmt.Sprint("create ", o.Count))
	for i := range o.Count {
		if s.room == 0 && s.refusal != nil {
			return nil, s.refusal
		}
		if s.room == 0 || s.makesOne && i > 0 {
			break
		}
		s.made, s.room = s.made+1, s.room-1
		tags := maps.Clone(o.Tags)
		if s.dropsLaunchTag {
			delete(tags, raytags.LaunchID)
		}
		if s.dropsAllTags {
			clear(tags)
		}
		made := s.add(fmt.Sprint("n", s.made), tags)
		made.shown = time.Now().Add(s.lag)
		if o.Tags[raytags.Type] == "tpu" {
			made.State, made.Addresses = events.InstancePending, nil
		}
		if s.returnsIDs {
			ids = append(ids, made.ID)
		}
	}
	return ids, nil
}

func (s *standIn) machine(id string) *machine {
	at := slices.IndexFunc(s.machines, func(m *machine) bool { return m.ID == id })
	if at < 0 {
		return nil
	}
	return s.machines[at]
}

func (s *standIn) remove(ids ...string) {
	s.machines = slices.DeleteFunc(s.machines, func(m *machine) bool { return slices.Contains(ids, m.ID) })
}

func requestFor(nodeType string, count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: nodeType, Count: count}
}

// launch repeats a request as the loop does, until it is settled.
func (s *standIn) launch(request dispatch.LaunchRequest) ([]events.Instance, *events.Problem) {
	for range 100 {
		granted, err := s.Launch(context.Background(), request)
		problem, _ := errors.AsType[*events.Problem](err)
		if err == nil || isRefusal(problem.Class) {
			return granted, problem
		}
		request.Repeat = request.Repeat || problem.Class == events.ProblemUnknown
		time.Sleep(time.Second)
	}
	s.Fatal("the launch was never settled")
	return nil, nil
}

func (s *standIn) mustLaunch(nodeType string, count int) []events.Instance {
	s.Helper()
	granted, problem := s.launch(requestFor(nodeType, count))
	if problem != nil || len(granted) != count {
		s.Fatalf("a launch of %d gave %+v and %v", count, granted, problem)
	}
	return granted
}

// workers returns the listed instances but the head.
func (s *standIn) workers() []events.Instance {
	s.Helper()
	listed, err := s.List(context.Background())
	if err != nil {
		s.Fatal(err)
	}
	return slices.DeleteFunc(listed, func(each events.Instance) bool { return each.ID == "head" })
}

func (s *standIn) terminate(ids ...string) {
	s.Helper()
	if err := s.Terminate(context.Background(), ids); err != nil {
		s.Fatal(err)
	}
}

// expectCalls checks the calls, apart from listings, since it was last called.
func (s *standIn) expectCalls(want ...string) {
	s.Helper()
	s.change(func() {
		if !slices.Equal(s.calls, want) {
			s.Errorf("the calls were %q, want %q", s.calls, want)
		}
		s.calls = nil
	})
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
