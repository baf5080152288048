package sim

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/timetext"
)

// Provider is the provider's name in the log of a simulation.
const Provider = "simulated"

// Example is a commented scenario file that runs, and has every key that one can have.
//
//go:embed every-key.yaml
var Example string

// The limits of a scenario, far above what a person would write.
const (
	longestStory = 62 * 24 * time.Hour
	mostWork     = 1_000_000
	mostNodes    = 20_000
)

// Scenario is a cluster, what happens to it, and what is expected of it.
type Scenario struct {
	name   string
	seed   uint64
	start  time.Time
	policy events.Policy
	kinds  map[string]machineKind
	story  []entry
	// rayInterval is the pause between views of Ray.
	rayInterval time.Duration
	// ending says how a random run goes on after its story. Other runs end with theirs.
	ending ending
	// pooledGPUs is for work that was inferred from amounts, which tell nothing of single devices.
	pooledGPUs bool
}

// Name returns the scenario's name.
func (s *Scenario) Name() string { return s.name }

// machineKind is how the simulated cloud makes a node type.
type machineKind struct {
	// resources and labels are what its nodes show, whatever the config says.
	resources   events.Resources
	labels      events.Labels
	boot, setup time.Duration
	// running is how many are up when the story begins.
	running int
	// stopped is how many are stopped then, and protected how many of those cannot be terminated.
	stopped, protected int
	// stock, if set, is how many can exist at once. ignoresWhole grants what is left of it to any request.
	stock        *int
	ignoresWhole bool
	// isQuota refuses any request for more than is left of the stock, and largestCall any for more than that many.
	isQuota     bool
	largestCall int
	// price, if set, is what the cloud asks for an hour, and spot says in which market.
	price *float64
	spot  bool
}

// scenarioFile is a scenario as it is written.
type scenarioFile struct {
	Name        string                     `json:"name"`
	Start       json.RawMessage            `json:"start"`
	Seed        uint64                     `json:"seed"`
	RayInterval span                       `json:"ray_interval"`
	PooledGPUs  bool                       `json:"pooled_gpus"`
	Updaters    bool                       `json:"updaters"`
	NoRestart   bool                       `json:"no_restart"`
	Liveness    *bool                      `json:"liveness_check"`
	Settings    map[string]scalar          `json:"settings"`
	NodeTypes   map[string]json.RawMessage `json:"node_types"`
	Story       []json.RawMessage          `json:"story"`
}

// An entry is one step of a story.
type entry struct {
	At      span              `json:"at,omitzero"`
	Submit  *work             `json:"submit,omitzero"`
	Finish  string            `json:"finish,omitzero"`
	Request *[]work           `json:"request,omitzero"`
	Fault   *fault            `json:"fault,omitzero"`
	Set     map[string]scalar `json:"set,omitzero"`
	// Stock sets how many instances of some types can exist.
	Stock map[string]int `json:"stock,omitzero"`
	// The edits name a node type.
	EditNodeConfig string       `json:"edit_node_config,omitzero"`
	EditCommands   string       `json:"edit_commands,omitzero"`
	BreakConfig    string       `json:"break_config,omitzero"`
	Operator       *operation   `json:"operator,omitzero"`
	Expect         *expectation `json:"expect,omitzero"`

	// policy replaces the whole config, in a story that comes from a log.
	policy *events.Policy
}

// parseStart returns the zero time for a story that is to end now.
func parseStart(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	now := time.Now().Truncate(time.Second)
	written, err := timetext.Parse(text, now)
	start := written.At(now)
	switch {
	case err != nil:
		return start, err
	case written.Seq > 0:
		return start, fmt.Errorf(`%s is a place in a log: write a time such as "2026-03-02 02:00"`, text)
	case start.Unix() <= 0 || start.Year() > 2200:
		return start, fmt.Errorf("%s is not between 1970 and 2200", text)
	}
	return start, nil
}

// Parse reads a scenario from its JSON form. The name stands in if it has none of its own.
// An error that belongs to one part of the scenario is a [*ParseError].
func Parse(name string, data []byte) (*Scenario, error) {
	s := &Scenario{name: name, policy: events.DefaultPolicy(), kinds: map[string]machineKind{}}
	if err := s.parse(data); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scenario) parse(data []byte) (err error) {
	var file scenarioFile
	var values any
	if err := decode(data, &values); err != nil {
		return err
	}
	if err := cmp.Or(refuseEmpty(values), decode(data, &file)); err != nil {
		return err
	}
	if len(file.NodeTypes) == 0 || len(file.Story) == 0 {
		return errors.New("a scenario needs node_types and a story; `tidelog simulate --help` shows one")
	}
	s.name, s.seed, s.pooledGPUs = cmp.Or(file.Name, s.name), file.Seed, file.PooledGPUs
	s.policy.Cluster, s.policy.Provider = s.name, Provider
	s.policy.Updaters, s.policy.MaxWorkers = file.Updaters, mostNodes
	s.policy.NoRestart, s.policy.CheckLiveness = file.NoRestart, file.Liveness == nil || *file.Liveness
	if file.NoRestart && !file.Updaters {
		return placed(errors.New("no_restart is about updates, so it needs updaters: true"), "no_restart")
	}
	s.start, err = parseStart(textOf(file.Start))
	if err != nil {
		return placed(fmt.Errorf("start: %w", err), "start")
	}
	for _, name := range slices.Sorted(maps.Keys(file.NodeTypes)) {
		if err := s.parseType(name, file.NodeTypes[name]); err != nil {
			return placed(fmt.Errorf("node_types.%s: %w", name, err), "node_types", name)
		}
	}
	if err := apply(&s.policy, file.Settings); err != nil {
		return placed(fmt.Errorf("settings: %w", err), "settings")
	}
	for i, raw := range file.Story {
		var next entry
		err = decode(raw, &next)
		if err == nil {
			err = s.check(next)
		}
		if err != nil {
			return placed(fmt.Errorf("story, entry %d: %w", i+1, err), "story", strconv.Itoa(i))
		}
		s.story = append(s.story, next)
	}
	s.pace()
	if interval := time.Duration(file.RayInterval); interval != 0 {
		if interval < 100*time.Millisecond || interval > 10*time.Second {
			return placed(errors.New("ray_interval: write a time from 100ms to 10s"), "ray_interval")
		}
		s.rayInterval = interval
	}
	return nil
}

// pace polls a long story less often, so that it still takes seconds.
func (s *Scenario) pace() {
	const mostPolls = 50_000
	const shortest, longest = 250 * time.Millisecond, 5 * time.Second
	s.rayInterval = min(max(s.length()/mostPolls, shortest), longest)
}

func (s *Scenario) length() time.Duration { return time.Duration(s.story[len(s.story)-1].At) }

func apply(policy *events.Policy, settings map[string]scalar) error {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := policy.Set(key, string(settings[key])); err != nil {
			return placed(err, key[strings.LastIndex(key, ".")+1:])
		}
	}
	if policy.MaxWorkers > mostNodes {
		return fmt.Errorf("max_workers is above %d, the limit of a simulation", mostNodes)
	}
	return nil
}

func (s *Scenario) check(next entry) error {
	if next.At < 0 || (len(s.story) > 0 && time.Duration(next.At) < s.length()) {
		return errors.New("at: the entries must be in order of time, and one without an at is at 0s")
	}
	submitted := cmp.Or(next.Submit, &work{})
	lasts := min(cmp.Or(next.Fault, &fault{}).For, cmp.Or(next.Operator, &operation{}).For)
	if min(lasts, submitted.Runs, submitted.JobEnds) < 0 {
		return errors.New("for, runs and job_ends cannot be negative")
	}
	policy, types := s.policy, slices.Sorted(maps.Keys(s.kinds))
	problems := []error{
		apply(&policy, next.Set),
		next.Submit.check(), next.Fault.check(), next.Operator.check(), next.Expect.check(types, s.subnets()),
	}
	if subnet := cmp.Or(next.Fault, &fault{}).Subnet; subnet != "" && !slices.Contains(s.subnets(), subnet) {
		problems = append(problems, fmt.Errorf("fault: no type has the subnet %q", subnet))
	}
	for _, each := range *cmp.Or(next.Request, &[]work{}) {
		problems = append(problems, each.check())
	}
	named := []string{next.EditNodeConfig, next.EditCommands, cmp.Or(next.Fault, &fault{}).Type}
	for _, name := range slices.Concat(named, slices.Sorted(maps.Keys(next.Stock))) {
		if next.Stock[name] < 0 {
			problems = append(problems, fmt.Errorf("stock: %s: write 0 or more", name))
		}
		if name != "" && policy.Type(name) == nil {
			problems = append(problems, fmt.Errorf("%w %q; the scenario has %s", events.ErrNoSuchType, name, types))
		}
	}
	submits := func(c entry) bool { return c.Submit.names(next.Finish) }
	if next.Finish != "" && !slices.ContainsFunc(s.story, submits) {
		problems = append(problems, fmt.Errorf("finish: no work named %q was submitted before", next.Finish))
	}
	return cmp.Or(problems...)
}

func (s *Scenario) subnets() (all []string) {
	for _, t := range s.policy.Types {
		all = append(all, t.Subnets...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
