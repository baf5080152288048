package clusteryaml

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

func (l *loader) readProvider() {
	policy, s := &l.config.Policy, l.top.section("provider")
	l.provider = s
	policy.Cluster = "default"
	if l.top.has("cluster_name") {
		policy.Cluster = l.top.text("cluster_name")
		l.checkName(l.top.line("cluster_name"), "cluster_name", policy.Cluster)
	}
	l.readDialect()
	if l.err != nil {
		return
	}
	if !l.top.has("cluster_name") && !l.dialect.Standalone {
		l.top.warn("cluster_name", "is not set, so it is %q: any other cluster of that name shares its nodes",
			policy.Cluster)
	}
	l.warnOfProviderKeys()

	own := s.node.Without(settingsKey)
	l.fail(own.CheckFinite())
	provider := &l.config.Provider
	*provider = Provider{
		Type:               policy.Provider,
		Region:             s.text("region"),
		AvailabilityZones:  strings.Fields(strings.ReplaceAll(s.text("availability_zone"), ",", " ")),
		Namespace:          s.text("namespace"),
		UseInternalIPs:     s.flag("use_internal_ips", false),
		CacheStoppedNodes:  s.flag("cache_stopped_nodes", l.dialect.CachesStopped),
		CoordinatorAddress: s.text("coordinator_address"),
		JSON:               own.JSON(),
	}
	l.config.origin.undrivable = l.whyUndrivable()
	if l.dialect.Stops {
		policy.CacheStopped = new(provider.CacheStoppedNodes)
	}
	if l.dialect.Python {
		l.readPythonProvider()
	}
	switch {
	case l.dialect.EC2:
		l.readCredentials()
	case l.dialect.Pods:
		provider.Namespace = cmp.Or(provider.Namespace, "default")
	case l.dialect.ListedHosts:
		l.readHosts()
	}

	policy.Scope = cmp.Or(provider.Region, provider.Namespace, s.text("location"))
	if l.dialect.Pods {
		policy.Scope = provider.Namespace
	}
	if policy.Scope != "" {
		l.checkName(s.start, "the provider's region or namespace", policy.Scope)
	}
	l.checkRegion()
	policy.ReadOnly = l.dialect.ReadOnly
	policy.Updaters = !s.flag("disable_node_updaters", false) && !l.dialect.Standalone
	policy.CheckLiveness = s.flag("worker_liveness_check", true)
	policy.CheckOutdated = !s.flag("disable_launch_config_check", false)
	policy.NoRestart = l.top.flag("no_restart", false)
}

// warnOfProviderKeys only warns of a near miss, because Ray allows any key here. It refuses the settings without
// which the bill has no ceiling.
func (l *loader) warnOfProviderKeys() {
	for _, key := range []string{"max_cost_per_hour", "max_resources", "schedules"} {
		if l.provider.has(key) {
			l.provider.refuse(key, "has no effect: %s", cure(key, providerKeys))
		}
	}
	fields := l.provider.node.Entries()
	for _, field := range fields[:min(len(fields), maxWarnings)] {
		// An external provider has keys of its own.
		if slices.Contains(providerKeys, field.Key) || l.provider.has("module") {
			continue
		}
		if advice := cure(field.Key, providerKeys); advice != "" {
			l.provider.warn(field.Key, "has no effect: %s", advice)
		}
	}
}

func (l *loader) readCredentials() {
	l.provider.section("aws_credentials").each(func(entry section, key string) {
		provider := &l.config.Provider
		if provider.AWSCredentials == nil {
			provider.AWSCredentials = map[string]string{}
		}
		provider.AWSCredentials[key] = entry.text(key)
	})
}

func (l *loader) readHosts() {
	s, provider := l.provider, &l.config.Provider
	if provider.CoordinatorAddress != "" {
		if !l.top.has("max_workers") {
			s.refuse("coordinator_address", "needs a top-level max_workers")
		}
		return
	}
	provider.HeadIP, provider.ExternalHeadIP = s.text("head_ip"), s.text("external_head_ip")
	for _, key := range []string{"head_ip", "worker_ips"} {
		if !s.has(key) {
			s.refuse(key, "is missing: the local provider needs head_ip and worker_ips")
		}
	}
	l.checkHost(s.line("head_ip"), "provider.head_ip", provider.HeadIP)
	seen := map[string]bool{}
	for i, host := range s.texts("worker_ips") {
		line := s.value("worker_ips").Items[i].Line
		l.checkHost(line, "an entry of provider.worker_ips", host)
		switch {
		case host == provider.HeadIP:
			l.warnAt(line, "provider.worker_ips: entry %d is the head, and is not used as a worker", i+1)
		case seen[host]:
			l.warnAt(line, "provider.worker_ips: entry %d repeats an earlier one, and counts once", i+1)
		default:
			provider.WorkerIPs = append(provider.WorkerIPs, host)
		}
		seen[host] = true
	}
}

// checkHost keeps out what ssh or rsync could take for an option or for more than a host.
func (l *loader) checkHost(line int, what, host string) {
	l.checkName(line, what, host)
	switch {
	case strings.HasPrefix(host, "-"), strings.ContainsFunc(host, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(".-_:%", c)
	}):
		l.failAt(line, "%s must be one address or host name", what)
	case strings.Trim(host, ".") == "", strings.Contains(host, "_") && host == strings.ToUpper(host):
		l.warnAt(line, "%s, %q, looks like a placeholder", what, host)
	}
}
