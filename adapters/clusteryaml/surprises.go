package clusteryaml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// warnOfSurprises looks at the finished config for what is valid but rarely meant.
func (l *loader) warnOfSurprises() {
	if err := l.config.Drivable(); err != nil {
		l.warnAt(l.provider.line("type"), "%v", err)
	}
	if l.provider.has("cloudwatch") {
		l.provider.warn("cloudwatch", "has no effect on workers: install the agent in setup_commands")
	}
	l.warnOfCommands()
	if l.config.Policy.ReadOnly {
		return
	}
	l.warnOfLimits()
	l.warnOfResources()
	l.warnOfPrices()
}

func (l *loader) warnOfCommands() {
	s, c := l.top, l.config
	head := strings.Join(s.texts("head_start_ray_commands"), "\n")
	if !l.options.Observe && strings.Contains(head, "tidelog run") && strings.Contains(head, "ray start") &&
		!strings.Contains(head, "--no-monitor") && !strings.Contains(head, "--observe") {
		s.warn("head_start_ray_commands", "starts tidelog beside Ray's own autoscaler, so tidelog will not act: "+
			"add --no-monitor to `ray start`")
	}
	l.warnOfDaemon()
	if !c.Policy.Updaters {
		keys := []string{"file_mounts", "initialization_commands", "setup_commands", "worker_setup_commands"}
		for _, key := range keys {
			if value := s.value(key); value != nil && len(value.Items)+len(value.Fields) > 0 && l.dialect.Processes {
				s.warn(key, "has no effect: the process provider starts Ray and nothing else")
			}
		}
		return
	}
	if len(l.worker.StartCommands) == 0 && s.has("worker_start_ray_commands") {
		s.warn("worker_start_ray_commands", "is empty, so a worker joins only if its image starts Ray")
	}
	if l.dialect.EC2 && !s.has("setup_commands") {
		s.warn("setup_commands", "is not set: `ray up` then installs a nightly Ray where there is none, "+
			"and tidelog does so only when it reads the file that `ray up` leaves on the head")
	}
}

func (l *loader) warnOfLimits() {
	policy, room, highest := &l.config.Policy, false, l.highestLimit()
	for i, nodeType := range policy.Types {
		room = room || nodeType.MaxWorkers > 0
		if nodeType.MaxWorkers > highest {
			l.types[i].limits.warn("max_workers", "%d is held down by the cluster's %s",
				nodeType.MaxWorkers, l.clusterLimit())
		}
	}
	if (!room || policy.MaxWorkers == 0) && len(policy.Schedules) == 0 {
		l.warnAt(l.top.line("max_workers"),
			"no worker can be launched: max_workers is 0 for the cluster or for every node type")
	}
}

func (l *loader) warnOfResources() {
	policy := &l.config.Policy
	firstOfShape := map[string]string{}
	for i, nodeType := range policy.Types {
		declared := l.types[i]
		warn := func(format string, args ...any) {
			l.warnAt(declared.entry.start, "node type %q: %s", nodeType.Name, fmt.Sprintf(format, args...))
		}
		if field := declared.nodeConfig.Field("resources"); field.Value != nil {
			l.warnAt(field.Line, "node type %q: resources has no effect inside node_config: "+
				"move it up beside node_config", nodeType.Name)
		}
		_, hasCPU := l.config.Types[i].Resources[events.CPU]
		switch {
		case nodeType.MaxWorkers == 0 || l.dialect.ListedHosts:
		case l.dialect.EC2 && nodeType.InstanceType == "" && declared.nodeConfig.Get("LaunchTemplate") == nil:
			warn("node_config has neither an InstanceType nor a LaunchTemplate")
		case l.dialect.EC2:
			if !hasCPU && l.options.Offline {
				warn("the resources that are not written here will come from EC2 when the daemon runs")
			}
		case policy.Provider == "azure" && nodeType.InstanceType == "":
			warn("node_config has no azure_arm_parameters.vmSize, so no node can be launched")
		case len(nodeType.Resources) == 0:
			warn("it has no resources, so they are learnt from the first node that joins")
		default:
			shape := fmt.Sprint(nodeType.Resources, nodeType.Labels, nodeType.Priority,
				nodeType.PricePerHour, nodeType.Free)
			if first, taken := firstOfShape[shape]; taken {
				warn("it has the same resources and labels as %q, so work cannot choose between them: "+
					"add a label, a priority or a price", first)
			} else {
				firstOfShape[shape] = nodeType.Name
			}
		}
	}
}

// warnOfPrices leaves out EC2, where the prices that are not written are looked up.
func (l *loader) warnOfPrices() {
	types := l.config.Policy.Types
	if l.dialect.EC2 || !slices.ContainsFunc(types, func(t events.NodeType) bool { return t.Priced() }) {
		return
	}
	for _, nodeType := range types {
		if !nodeType.Priced() && nodeType.MaxWorkers > 0 {
			l.warnAt(l.provider.line(settingsKey), "node type %q has no price_per_hour though others do, "+
				"so its cost cannot be compared or reported", nodeType.Name)
		}
	}
}
