package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// A settingsPage lists values under the keys that users write.
type settingsPage struct{ *tabwriter.Writer }

func (p settingsPage) heading(format string, args ...any) {
	fmt.Fprintf(p, "\n%s\n", projections.Safe(fmt.Sprintf(format, args...)))
}

func (p settingsPage) row(key string, value any) {
	fmt.Fprintf(p, "  %s\t%s\n", key, projections.Safe(fmt.Sprint(value)))
}

// rowIf is for the settings that are left out while they are unset.
func (p settingsPage) rowIf(set bool, key string, value any) {
	if set {
		p.row(key, value)
	}
}

// text ends with the warnings and the verdict, which must not scroll away.
func (results checkResults) text() string {
	var text strings.Builder
	var warnings []clusteryaml.Warning
	page := settingsPage{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	for _, r := range results {
		r.describe(page)
		warnings = append(warnings, r.Warnings...)
	}
	_ = page.Flush()

	text.WriteString("\n")
	for _, warning := range warnings {
		text.WriteString("warning: " + projections.Safe(warning.String()) + "\n")
	}
	verdict := " is valid"
	if count := len(warnings); count == 1 {
		verdict += ", with 1 warning"
	} else if count > 1 {
		verdict += fmt.Sprintf(", with %d warnings", count)
	}
	if !results[0].Drivable {
		verdict += "; `tidelog run` cannot drive its provider"
	}
	return strings.TrimPrefix(text.String(), "\n") + projections.Safe(results[0].File) + verdict
}

func (r checkResult) describe(page settingsPage) {
	r.describeCluster(page)
	for _, nodeType := range r.Policy.Types {
		r.describeType(page, nodeType)
	}
	describeOwnSettings(page, r.Policy)
	page.rowIf(r.Log.Archive != "", clusteryaml.ArchiveKey, r.Log.Archive)
	page.rowIf(r.Log.Ephemeral, clusteryaml.EphemeralKey, true)
}

func (r checkResult) describeCluster(page settingsPage) {
	policy := r.Policy
	page.heading("cluster %s", policy.Cluster)
	page.rowIf(r.Kind != "", "kind", fmt.Sprintf("%s, at line %d", r.Kind, r.Line))
	if policy.Scope == "" {
		page.row("provider", policy.Provider)
	} else {
		page.row("provider", policy.Provider+" in "+policy.Scope)
	}
	page.row("max_workers", limitText(policy.MaxWorkers))
	page.row("upscaling_speed", policy.UpscalingSpeed)
	page.row("idle_timeout_minutes", spanText(&policy.IdleTimeout, time.Minute))
	page.rowIf(policy.Suspended, "suspend", true)
	page.rowIf(!policy.CheckLiveness, "worker_liveness_check", false)
	if recipe := r.Recipe; recipe != nil {
		page.rowIf(!policy.CheckOutdated, "disable_launch_config_check", true)
		page.rowIf(policy.NoRestart, "no_restart", true)
		page.rowIf(policy.CacheStopped != nil, "cache_stopped_nodes", recipe.CacheStoppedNodes)
		page.rowIf(recipe.Hosts > 0, "worker_ips", fmt.Sprint(recipe.Hosts, " listed"))
		page.rowIf(recipe.Mounts > 0, "file_mounts", fmt.Sprint(recipe.Mounts, " listed"))
		page.rowIf(recipe.SyncedFiles > 0, "cluster_synced_files", fmt.Sprint(recipe.SyncedFiles, " listed"))
		page.rowIf(recipe.SyncContinuously, "file_mounts_sync_continuously", true)
	}
}

func (r checkResult) describeType(page settingsPage, nodeType events.NodeType) {
	policy := r.Policy
	if nodeType.Name == policy.HeadType {
		page.heading("node type %s (the head's)", nodeType.Name)
	} else {
		page.heading("node type %s", nodeType.Name)
	}
	workers := fmt.Sprintf("%d to %s", nodeType.MinWorkers, limitText(min(nodeType.MaxWorkers, policy.MaxWorkers)))
	if nodeType.Slice {
		workers += " slices"
	}
	if nodeType.MaxWorkers > policy.MaxWorkers {
		workers += fmt.Sprintf(" (its own max_workers is %s)", limitText(nodeType.MaxWorkers))
	}
	page.row("workers", workers)
	if r.onEC2 && nodeType.MaxWorkers > 0 {
		page.row("resources", nodeType.Resources.String()+", and the rest from EC2")
	} else {
		page.row("resources", nodeType.Resources)
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(nodeType.Labels)) {
		labels = append(labels, key+"="+nodeType.Labels[key])
	}
	page.rowIf(labels != nil, "labels", strings.Join(labels, ", "))
	page.rowIf(nodeType.InstanceType != "", "instance type", nodeType.InstanceType)
	page.rowIf(nodeType.Subnets != nil, "subnets", strings.Join(nodeType.Subnets, ", "))
	page.rowIf(nodeType.Hosts > 1 && !nodeType.Slice, "hosts per replica", nodeType.Hosts)
	page.rowIf(nodeType.Slice, "hosts per slice", nodeType.HostsPerWorker())
	page.rowIf(nodeType.IdleTimeout != nil, "idle_timeout_s", spanText(nodeType.IdleTimeout, time.Second))
	page.rowIf(nodeType.StartTimeout != nil, "start_timeout_s", spanText(nodeType.StartTimeout, time.Second))
	page.rowIf(nodeType.Priority != 0, "priority", nodeType.Priority)
	page.rowIf(nodeType.Priced(), "price_per_hour", nodeType.PricePerHour)
	lookedUp := r.onEC2 && !nodeType.Priced() && nodeType.MaxWorkers > 0
	page.rowIf(lookedUp, "price_per_hour", "looked up when the daemon runs")
	if r.Recipe != nil && policy.Updaters && nodeType.MaxWorkers > 0 {
		recipe := r.Recipe.Types[nodeType.Name]
		counts := fmt.Sprintf("%d initialization, %d setup, %d start",
			recipe.Initialization, recipe.Setup, recipe.Start)
		page.row("commands", counts)
		page.rowIf(recipe.Docker, "docker", true)
	}
}

func describeOwnSettings(page settingsPage, policy events.Policy) {
	page.heading("tidelog's own settings")
	for _, each := range []struct {
		key  string
		span *time.Duration
	}{
		{"heartbeat_timeout_s", &policy.HeartbeatTimeout}, {"start_timeout_s", &policy.StartTimeout},
		{"blocked_timeout_s", &policy.BlockedTimeout}, {"vanish_timeout_s", &policy.VanishTimeout},
		{"outdated_grace_s", policy.OutdatedGrace}, {"over_limit_grace_s", policy.OverLimitGrace},
		{"backoff_min_s", &policy.BackoffMin}, {"backoff_max_s", &policy.BackoffMax},
		{"settle_window_s", &policy.SettleWindow}, {"list_interval_s", &policy.ListInterval},
	} {
		page.row(each.key, spanText(each.span, time.Second))
	}
	page.rowIf(policy.SlowStart != nil, "slow_start_s", spanText(policy.SlowStart, time.Second))
	page.row("removal_budget_percent", policy.RemovalBudgetPercent)
	page.row("max_launch_batch", limitText(policy.MaxLaunchBatch))
	page.row("max_concurrent_launches", limitText(policy.MaxConcurrentLaunches))
	page.row("max_concurrent_updates", limitText(policy.MaxConcurrentUpdates))
	page.row("conserve_gpu_nodes", policy.ConserveGPUs)
	page.row("job_metadata_keys", "["+strings.Join(policy.JobMetadataKeys, ", ")+"]")
	describeCostSettings(page, policy)
}

func describeCostSettings(page settingsPage, policy events.Policy) {
	page.row("consolidate", policy.Consolidate)
	page.rowIf(policy.MaxCostPerHour != nil, "max_cost_per_hour", policy.MaxCostPerHour)
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(policy.MaxResources)) {
		limits = append(limits, name+": "+policy.MaxResources[name].String())
	}
	page.rowIf(limits != nil, "max_resources", "{"+strings.Join(limits, ", ")+"}")
	for _, each := range []struct {
		key  string
		span *time.Duration
	}{
		{"max_node_age_s", policy.MaxNodeAge}, {"leak_expiry_s", policy.LeakExpiry},
		{"request_expiry_s", policy.RequestExpiry}, {"return_to_preferred_s", policy.ReturnToPreferred},
	} {
		page.rowIf(each.span != nil, each.key, spanText(each.span, time.Second))
	}
	for _, headroom := range policy.Headroom {
		page.row("headroom", fmt.Sprintf("%d x %s", headroom.Count, headroom.Resources))
	}
	for _, schedule := range policy.Schedules {
		page.row("schedules", schedule.String()+" sets "+schedule.Changes())
	}
}

func limitText(limit int) string {
	if limit >= events.Unlimited {
		return "unlimited"
	}
	return strconv.Itoa(limit)
}

func spanText(span *time.Duration, unit time.Duration) string {
	// The policy holds an infinite time as several decades.
	const decade = 10 * 365 * 24 * time.Hour
	if span == nil || *span > decade {
		return "unlimited"
	}
	return strconv.FormatFloat(float64(*span)/float64(unit), 'f', -1, 64)
}
