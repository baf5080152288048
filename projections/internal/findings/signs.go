package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// shortestReported is how long a finding must have lasted to be reported once it is over.
const shortestReported = 5 * time.Minute

// mostNames bounds the lists of a sign that nothing else bounds.
const mostNames = 100

// mostListed is how many names a sentence gives before it counts the rest.
const mostListed = 3

// A sign is a pattern as one state shows it.
type sign struct {
	Code, Summary, Cause, Cure string
	// Lesson replaces the cure once the finding is over, as the names in a cure may mean other things by then.
	Lesson string
	Remedy Remedy
	// Signs with the same code and CauseKey are joined into one finding.
	CauseKey string
	Advisory bool
	// Lasted is how long the sign has held, as far as the state shows. It becomes a finding once that reaches Patience.
	// After its end it is reported only if it also reached Memorable.
	Lasted, Patience, Memorable time.Duration
	// Blocks is the work that it has held up longest, for Blocked.
	Blocks  string
	Blocked time.Duration

	Nodes      []events.NodeID
	Jobs, Apps []string
	Evidence   []events.Seq
	// Covers are further tags whose node time is charged to it.
	Covers []money.Tag
}

// A reading collects the signs of one state.
type reading struct {
	*aggregate.State
	signs  map[money.Tag]*sign
	tagged map[money.Tag][]*aggregate.Node
	// workers counts them by type, once that is needed.
	workers map[string]int
}

func readSigns(state *aggregate.State) map[money.Tag]*sign {
	r := &reading{State: state, signs: map[money.Tag]*sign{}, tagged: map[money.Tag][]*aggregate.Node{}}
	tags := r.tagNodes()
	r.readCluster()
	r.readSettings()
	r.readTypes()
	r.readTroubledNodes()
	r.readStopped()
	r.readUpdaterQueue()
	for _, t := range tags {
		if read := readers[t.Code]; read != nil {
			read(r, t, r.tagged[t])
		}
	}
	r.readWaits()
	r.wordLeftovers()
	r.readExpiries()
	return r.signs
}

// tagNodes groups the nodes by their tags, and returns those in the order of their first nodes.
func (r *reading) tagNodes() (tags []money.Tag) {
	// Most nodes have the tag of the one before, which saves looking it up.
	var latest money.Tag
	var nodes []*aggregate.Node
	for _, node := range r.Nodes() {
		t := TagOf(r.State, node)
		if t.Code == "" {
			continue
		}
		if t != latest {
			r.tagged[latest] = nodes
			latest, nodes = t, r.tagged[t]
		}
		if nodes == nil {
			tags = append(tags, t)
		}
		nodes = append(nodes, node)
	}
	r.tagged[latest] = nodes
	return tags
}

// readers make the sign of the nodes that share a tag, if there is one.
var readers = map[string]func(*reading, money.Tag, []*aggregate.Node){
	heldByEndedJob:     (*reading).readLeftovers,
	typeFails:          (*reading).readRelapses,
	heldByRequest:      (*reading).readRequest,
	heldByObjects:      (*reading).readObjects,
	idleClockResets:    (*reading).readResets,
	idleTooLong:        (*reading).readLongTimeout,
	wouldRemove:        (*reading).readUnremoved,
	pinned:             (*reading).readPin,
	overLimit:          (*reading).readOverLimit,
	nodeStuck:          (*reading).readStuck,
	dearStandIn:        (*reading).readStandIn,
	acceleratorsUnused: (*reading).readIdleAccelerators,
	reserved:           (*reading).readReserved,
	warmPool:           (*reading).readWarmPool,
	mostlyUnused:       (*reading).readMostlyUnused,
}

// minimumKeeps reports whether a type has no more workers than its min_workers.
func (r *reading) minimumKeeps(name string) bool {
	if r.workers == nil {
		r.workers = map[string]int{}
		for _, node := range r.Nodes() {
			if r.RoleOf(node) == events.RoleWorker && !node.Phase.Leaving() {
				r.workers[node.Type]++
			}
		}
	}
	t := r.Policy().Type(name)
	return t != nil && r.workers[name] <= t.MinWorkers
}

func (r *reading) age(moment aggregate.Moment) time.Duration {
	if moment.IsZero() {
		return 0
	}
	return r.Now().Since(moment)
}

// add enters a sign about some nodes.
func (r *reading) add(t money.Tag, s sign, nodes ...*aggregate.Node) *sign {
	s.Code, s.Memorable = cmp.Or(s.Code, t.Code), cmp.Or(s.Memorable, shortestReported)
	for _, node := range nodes[:min(len(nodes), mostNames)] {
		s.Nodes = append(s.Nodes, node.ID)
	}
	if len(nodes) > 0 {
		s.Evidence = append(s.Evidence, nodes[0].VerdictSeq)
	}
	r.signs[t] = &s
	return &s
}

// kept returns the longest that any of some nodes has had its reason.
func (r *reading) kept(nodes []*aggregate.Node) (longest time.Duration) {
	for _, node := range nodes {
		longest = max(longest, r.age(node.ReasonSince))
	}
	return longest
}

// jobsOf names the jobs of some holders.
func (r *reading) jobsOf(holders []events.Holder) (jobs []string) {
	for _, holder := range holders {
		if holder.Job != "" && work.App(holder) == "" {
			jobs = union(jobs, work.JobName(r.Job(holder.Job)))
		}
	}
	return jobs
}

func appsOf(holders []events.Holder) (apps []string) {
	for _, holder := range holders {
		if app := work.App(holder); app != "" {
			apps = union(apps, app)
		}
	}
	return apps
}

func holdersOn(nodes []*aggregate.Node) (holders []events.Holder) {
	for _, node := range nodes[:min(len(nodes), mostNames)] {
		holders = append(holders, work.On(node)...)
	}
	return holders
}

// describe words the first few of some holders.
func (r *reading) describe(holders []events.Holder) string {
	var texts []string
	for _, holder := range holders {
		texts = union(texts, work.Describe(r.State, holder, time.Time{}))
	}
	return words.Join("; ", append(texts[:min(len(texts), 2):min(len(texts), 2)], more(len(texts)-2))...)
}

func more(count int) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("and %d more", count)
}

// edit returns the cure and the remedy of some settings.
func (r *reading) edit(settings advice.Settings) (string, Remedy) {
	return settings.In(r.Policy()), Remedy{Settings: settings}
}

// union adds what a list lacks, up to mostNames.
func union[T comparable](list []T, others ...T) []T {
	for _, other := range others {
		if len(list) < mostNames && !slices.Contains(list, other) {
			list = append(list, other)
		}
	}
	return list
}

// some gives "node i-1" or "3 nodes".
func some(nodes []*aggregate.Node) string {
	if len(nodes) == 1 {
		return nodes[0].Name()
	}
	return words.Count(len(nodes), "node")
}

func quoted(command string) string { return "`" + command + "`" }

func (s *sign) cite(moments ...aggregate.Moment) {
	for _, moment := range moments {
		s.Evidence = append(s.Evidence, moment.Seq)
	}
}
