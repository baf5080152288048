package onprem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	// searchLimit bounds all the probes of one launch, and probeLimit each of them.
	searchLimit = 30 * time.Second
	probeLimit  = 15 * time.Second
	// hedgeDelay is how long silent hosts hold a launch up before the next ones are tried beside them.
	hedgeDelay = 2 * time.Second
	// reasonsShown keeps a problem's message readable when a whole rack is down.
	reasonsShown = 5
)

// Launch claims up to Count free hosts that answer. All hosts share one node type, so a failed set-up on a dead host
// would back off the working ones too.
func (p *Provider) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	config := p.config()
	recipe := config.Type(request.Type)
	if recipe == nil {
		return nil, &events.Problem{
			Class: events.ProblemConfig, Code: "UnknownNodeType",
			Message: fmt.Sprintf("there is no node type %q", request.Type),
		}
	}
	if err := p.launching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.launching.Release(1)
	hosts, err := p.store.read(ctx)
	if err != nil {
		return nil, err
	}
	if earlier := hosts.claimedBy(request.ID); len(earlier) > 0 {
		return p.instances(ctx, hosts, earlier), nil
	}

	candidates, passedOver := p.freeHosts(ctx, config, hosts, request.Hosts)
	chosen := p.search(ctx, p.instances(ctx, hosts, candidates), request.Count)
	usable := 0
	tags := raytags.Worker{
		Cluster: config.Policy.Cluster, Type: request.Type, Launch: request.ID,
		LaunchHash: recipe.LaunchHash.For(request.RayVersion),
	}.Tags()
	tags[startedTag] = strconv.FormatInt(time.Now().UnixMilli(), 10)
	err = p.store.change(ctx, func(current state) error {
		free := slices.DeleteFunc(slices.Clone(chosen), func(name string) bool {
			return current[name].State != terminated
		})
		hosts, usable = current, len(free)
		if request.Whole && usable < request.Count {
			return nil
		}
		for _, name := range free {
			// The old tags go, as under Ray: anything may have been done to the host since they were written.
			current[name] = host{State: running, Tags: maps.Clone(tags)}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if granted := hosts.claimedBy(request.ID); len(granted) > 0 {
		return p.instances(ctx, hosts, granted), nil
	}
	for _, name := range candidates {
		if !slices.Contains(chosen, name) {
			passedOver[name] = cmp.Or(p.health.lastFailure(name), "no answer in time")
		}
	}
	problem := noHost(passedOver)
	switch {
	case usable > 0:
		problem.Message = fmt.Sprintf("%d hosts are needed together and only %d can be had; otherwise %s",
			request.Count, usable, problem.Message)
	case len(request.Hosts) > 0 && len(passedOver) == 0:
		problem.Message = "all hosts that could serve the work are in use"
	}
	return nil, problem
}

func (s state) claimedBy(launch events.UUID) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool {
		return s[name].Tags[raytags.LaunchID] != launch.String()
	})
}

// freeHosts returns the hosts to try, best first, and why each other free one is not to be tried.
// If any hosts are wanted, it looks at no others.
func (p *Provider) freeHosts(
	ctx context.Context, config *clusteryaml.Config, hosts state, wanted []string,
) (candidates []string, passedOver map[string]string) {
	names := slices.Sorted(maps.Keys(hosts))
	ips := p.addresses.of(ctx, names)
	// A second name for a machine would run `ray stop` on its node, which may be the head.
	owners := map[string]string{}
	for _, name := range names {
		if hosts[name].State == running || hosts[name].owesStop() {
			owners[ips[name]] = name
		}
	}
	passedOver = map[string]string{}
	for _, name := range config.Provider.WorkerIPs {
		switch ip := ips[name]; {
		case hosts[name].State != terminated, len(wanted) > 0 && !slices.Contains(wanted, name):
		case hosts[name].owesStop():
			reason := cmp.Or(p.health.lastFailure(name), "it did not answer")
			passedOver[name] = "Ray is yet to be stopped there: " + reason
		case ip != "" && owners[ip] != "":
			passedOver[name] = "it is the same machine as " + owners[ip]
		case p.health.resting(name):
			passedOver[name] = p.health.lastFailure(name)
		default:
			owners[ip] = name
			candidates = append(candidates, name)
		}
	}
	// Among equals the longest unused goes first, so that a host whose Ray never joins is not tried twice in a row.
	slices.SortStableFunc(candidates, func(a, b string) int {
		return cmp.Or(
			cmp.Compare(p.suspicion(a, hosts[a]), p.suspicion(b, hosts[b])),
			cmp.Compare(hosts[a].Tags[startedTag], hosts[b].Tags[startedTag]),
		)
	})
	return candidates, passedOver
}

// suspicion is higher for hosts that should be tried later. A failed set-up counts for more than a failed probe, as it
// costs more to repeat.
func (p *Provider) suspicion(name string, h host) int {
	switch {
	case h.everUsed() && h.Tags[raytags.Status] != raytags.StatusUpToDate:
		return 2
	case p.health.lastFailure(name) != "":
		return 1
	}
	return 0
}

// search probes candidates in their order until enough have answered. It logs in to few more than it needs.
func (p *Provider) search(ctx context.Context, candidates []events.Instance, count int) (chosen []string) {
	type answer struct {
		name string
		ok   bool
	}
	ctx, cancel := context.WithTimeout(ctx, searchLimit)
	answers, pending := make(chan answer), 0
	defer func() {
		cancel()
		for ; pending > 0; pending-- {
			<-answers
		}
	}()
	hedge := time.NewTicker(hedgeDelay)
	defer hedge.Stop()
	for spare := 0; len(chosen) < count && len(candidates)+pending > 0; {
		for ; len(candidates) > 0 && pending < min(count-len(chosen)+spare, parallelHosts); pending++ {
			next := candidates[0]
			candidates = candidates[1:]
			go func() { answers <- answer{next.ID, p.probe(ctx, next)} }()
		}
		select {
		case got := <-answers:
			pending--
			if got.ok {
				chosen = append(chosen, got.name)
			}
		case <-hedge.C:
			spare = min(2*spare+1, parallelHosts)
		case <-ctx.Done():
			return chosen
		}
	}
	return chosen
}

var errSilent = errors.New("no answer in time")

func (p *Provider) probe(ctx context.Context, candidate events.Instance) bool {
	// disable_node_updaters means no ssh at all: someone else starts and stops Ray.
	if !p.config().Policy.Updaters {
		return true
	}
	bounded, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	began := time.Now()
	err := p.remote.Probe(bounded, candidate)
	switch {
	case err == nil:
		p.health.answered(candidate.ID)
		return true
	case ctx.Err() != nil && time.Since(began) < hedgeDelay:
		// The search ended before this host had time to answer, which is no failure of the host.
		return false
	case bounded.Err() != nil:
		err = errSilent
	}
	if p.health.failed(candidate.ID, err, &p.config().Policy) {
		p.warn(fmt.Sprintf("host %s is passed over for now: %v", candidate.ID, err))
	}
	return false
}

func noHost(passedOver map[string]string) *events.Problem {
	if len(passedOver) == 0 {
		return &events.Problem{
			Class: events.ProblemCapacity, Code: "NoFreeHost", Message: "all hosts are in use",
			Fix: "add hosts to provider.worker_ips",
		}
	}
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(passedOver)) {
		reasons = append(reasons, name+": "+passedOver[name])
	}
	if more := len(reasons) - reasonsShown; more > 0 {
		reasons = append(reasons[:reasonsShown], fmt.Sprintf("and %d more", more))
	}
	return &events.Problem{
		Class: events.ProblemCapacity, Code: "NoUsableHost", Message: strings.Join(reasons, "; "),
		Fix: "make these hosts reachable by ssh from the head, or take them out of provider.worker_ips",
	}
}
