package python

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// The first host of a TPU slice has the id of the slice. The others have this and their index added.
const hostMark = "/host-"

// splitHost returns the node that an instance is a host of, and which.
func (p *Provider) splitHost(instanceID string) (nodeID string, host int) {
	at := strings.LastIndex(instanceID, hostMark)
	if at < 0 || p.ledger.Nodes[instanceID] != nil {
		return instanceID, 0
	}
	host, err := strconv.Atoi(instanceID[at+len(hostMark):])
	if err != nil {
		return instanceID, 0
	}
	return instanceID[:at], host
}

// hostsOf returns the hosts of a node of a type, which may be nil. The count that a running slice has shown overrides
// the config's.
func (p *Provider) hostsOf(t *events.NodeType) int {
	if t == nil {
		return 1
	}
	if shown := p.ledger.Hosts[t.LaunchHash]; shown > 0 {
		return shown
	}
	return max(1, t.Hosts)
}

// shownHosts returns the number of a node's hosts, or 0 while its list of addresses may be incomplete.
func shownHosts(listed node) int {
	if listed.State != events.InstanceRunning {
		return 0
	}
	return len(listed.Addresses)
}

// countHosts learns from the nodes that were made for the config as it stands.
func (p *Provider) countHosts(seen *listing) {
	config := p.options.Config()
	for _, each := range seen.nodes {
		name, shown := each.Tags[raytags.Type], shownHosts(each)
		t := config.Policy.Type(name)
		if t == nil || shown == 0 || shown == p.hostsOf(t) || each.Tags[raytags.Kind] != raytags.KindWorker {
			continue
		}
		if p.ledger.Hosts[t.LaunchHash] == 0 && config.Type(name).LaunchHash.Is(each.Tags[raytags.LaunchHash]) {
			p.ledger.Hosts[t.LaunchHash], p.ledger.dirty = shown, true
			if shown > t.Hosts {
				p.unannounced, p.reported = append(p.unannounced, name), false
			} else {
				p.options.Revised()
			}
		}
	}
}

// announceHosts tells of a higher count only once the loop has had the launches that were made with the lower one.
// It would otherwise take their hosts for fewer slices, and launch more.
func (p *Provider) announceHosts() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	open := func(l *launch) bool {
		return slices.Contains(p.unannounced, l.Type) && (l.hasRoom() && p.awaits(l, p.latest) || !p.reported)
	}
	if len(p.unannounced) > 0 && !slices.ContainsFunc(p.ledger.Launches, open) {
		p.unannounced = nil
		p.options.Revised()
	}
}

// Complete returns a config's policy with the hosts that slices have shown.
func (p *Provider) Complete(_ context.Context, config *clusteryaml.Config) (events.Policy, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	policy := config.Policy
	policy.Types = slices.Clone(policy.Types)
	for i, t := range policy.Types {
		if shown := p.ledger.Hosts[t.LaunchHash]; shown > 0 {
			policy.Types[i].Hosts, policy.Types[i].Slice = shown, true
		}
	}
	return policy, nil
}

// spread repeats an instance for each host. Hosts that were expected and do not exist are gone. The entry may be nil.
func (p *Provider) spread(
	config *clusteryaml.Config, instance events.Instance, listed node, known *entry,
) []events.Instance {
	if known == nil {
		known = &entry{}
	}
	hosts := shownHosts(listed)
	switch {
	case hosts > 0:
	case instance.Role != events.RoleWorker || listed.State == stopped && known.Hosts == 0:
		hosts = 1
	case known.Hosts > 0:
		hosts = max(known.Hosts, len(listed.Addresses))
	default:
		hosts = max(p.hostsOf(config.Policy.Type(instance.Type)), len(listed.Addresses))
	}
	if instance.Role != events.RoleWorker {
		// Further hosts of a head would be taken for further heads.
		hosts = 1
	}
	known.Hosts, known.mostHosts = hosts, max(known.mostHosts, known.Hosts, hosts)
	if hosts > 1 {
		instance.Replica = listed.ID
	}
	instances := make([]events.Instance, known.mostHosts)
	for host := range instances {
		each := instance
		if host > 0 {
			each.ID, each.Stopped = fmt.Sprintf("%s%s%d", listed.ID, hostMark, host), ""
		}
		if host < len(listed.Addresses) {
			each.IP = listed.Addresses[host]
		}
		if host > 0 && p.isUnplanned(each.Launch, host) {
			each.Launch = events.UUID{}
		}
		if host >= hosts {
			each.State = events.InstanceGone
		}
		instances[host] = each
	}
	return instances
}

// isUnplanned reports whether a launch expected fewer hosts. This one would take the place of another slice's.
func (p *Provider) isUnplanned(id events.UUID, host int) bool {
	maker := p.ledger.launch(id)
	return maker != nil && host >= maker.Hosts
}
