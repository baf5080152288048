package clusteryaml

import (
	"strconv"

	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

func (l *loader) readLimits() {
	policy := &l.config.Policy
	policy.MaxWorkers = l.dialect.MaxWorkers
	l.top.set(policy, "max_workers", "max_workers")
	l.top.set(policy, "idle_timeout_minutes", "idle_timeout_minutes")
	l.readSpeed()
	for _, key := range []string{"initial_workers", "worker_default_node_type"} {
		if l.top.has(key) {
			l.top.warn(key, "has no effect: set min_workers to have workers from the start")
		}
	}
}

// readSpeed reads upscaling_speed, or the two keys that it replaced.
func (l *loader) readSpeed() {
	const mode, fraction = "autoscaling_mode", "target_utilization_fraction"
	s, policy := l.top, &l.config.Policy
	used := ""
	if s.set(policy, "upscaling_speed", "upscaling_speed") {
		if policy.UpscalingSpeed == 0 {
			policy.UpscalingSpeed = events.One
			s.warn("upscaling_speed",
				"0 means 1, as in Ray: to launch nothing, set max_workers to 0 or use `tidelog pause`")
		}
	} else if s.text(mode) == "aggressive" {
		policy.UpscalingSpeed, used = 99999*events.One, mode
	} else if target, found := s.number(fraction, "a number such as 0.8"); found {
		if target < 0 || target > 1 {
			s.refuse(fraction, "must be between 0 and 1")
		}
		speed := events.AmountOf(1/max(target, 0.001) - 1)
		policy.UpscalingSpeed, used = max(speed, 1), fraction
	}
	for _, key := range []string{mode, fraction} {
		if key == used {
			s.warn(key, "is obsolete: it is taken as upscaling_speed %s", policy.UpscalingSpeed)
		} else if s.has(key) {
			s.warn(key, "is obsolete and has no effect: upscaling_speed is %s", policy.UpscalingSpeed)
		}
	}
}

// readTypeLimits reads min_workers and max_workers, which legacy and local files keep at the top level.
func (l *loader) readTypeLimits(declared declaredType, nodeType *events.NodeType) {
	policy, s := &l.config.Policy, declared.limits
	hasMin := s.setOnType(nodeType, "min_workers")
	switch {
	case s.setOnType(nodeType, "max_workers"):
	case nodeType.Name == policy.HeadType && !l.dialect.ListedHosts:
		nodeType.MaxWorkers = 0
	case l.dialect.Processes && policy.MaxWorkers == events.Unlimited:
		// Without any limit, one burst of tasks would fill the machine with raylets.
		nodeType.MaxWorkers = max(table.DefaultMaxWorkers, nodeType.MinWorkers)
	default:
		nodeType.MaxWorkers = policy.MaxWorkers
	}
	if l.dialect.ListedHosts && l.config.Provider.CoordinatorAddress == "" {
		l.fitToHosts(s, nodeType, hasMin)
	}
	if nodeType.MinWorkers > nodeType.MaxWorkers {
		origin := ""
		if !s.has("max_workers") {
			origin = ", which is its default: set max_workers here or at the top level"
			if nodeType.Name == policy.HeadType {
				origin = ", which is the default for the head's type: the head itself is not counted"
			}
		}
		s.refuse("min_workers", "%d is above max_workers %d%s", nodeType.MinWorkers, nodeType.MaxWorkers, origin)
	}
}

// fitToHosts makes the number of listed hosts the default and the ceiling of both limits.
func (l *loader) fitToHosts(s section, nodeType *events.NodeType, hasMin bool) {
	hosts := len(l.config.Provider.WorkerIPs)
	for _, limit := range []struct {
		key   string
		value *int
	}{{"min_workers", &nodeType.MinWorkers}, {"max_workers", &nodeType.MaxWorkers}} {
		if *limit.value > hosts && s.has(limit.key) {
			s.warn(limit.key, "%d is above the %d host(s) in provider.worker_ips, so it is %d",
				*limit.value, hosts, hosts)
		}
		*limit.value = min(*limit.value, hosts)
	}
	l.config.Policy.MaxWorkers = min(l.config.Policy.MaxWorkers, hosts)
	if !hasMin {
		nodeType.MinWorkers = min(nodeType.MaxWorkers, l.config.Policy.MaxWorkers)
	}
}

func (l *loader) checkTotalMinimum() {
	policy, total := &l.config.Policy, 0
	for i, nodeType := range policy.Types {
		total += nodeType.MinWorkers
		if total > policy.MaxWorkers {
			l.types[i].limits.refuse("min_workers", "%d brings the minimum of all types to %d, above the cluster's %s",
				nodeType.MinWorkers, total, l.clusterLimit())
			return
		}
	}
}

// clusterLimit names the cluster's max_workers in a message.
func (l *loader) clusterLimit() string {
	text := "max_workers " + strconv.Itoa(l.config.Policy.MaxWorkers)
	if !l.top.has("max_workers") {
		text += " (the default: set max_workers at the top level)"
	}
	return text
}
