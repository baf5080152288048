package clusteryaml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// Environment is what Ray's environment variables set. A cluster file's own settings beat it.
type Environment struct {
	// Policy is the default policy with the variables applied.
	Policy events.Policy
	// NodeStartWait, SSHInterval and MetricsPort are those of [Recipe].
	NodeStartWait time.Duration
	SSHInterval   time.Duration
	MetricsPort   int
}

const (
	startWaitVariable    = "AUTOSCALER_NODE_START_WAIT_S"
	startTimeoutVariable = "RAY_AUTOSCALER_RECONCILE_ALLOCATE_STATUS_TIMEOUT_S"
	defaultMetricsPort   = 44217
)

var policyVariables = []struct{ name, setting string }{
	{"AUTOSCALER_CONSERVE_GPU_NODES", "conserve_gpu_nodes"},
	{"AUTOSCALER_HEARTBEAT_TIMEOUT_S", "heartbeat_timeout_s"},
	{"AUTOSCALER_MAX_CONCURRENT_LAUNCHES", "max_concurrent_launches"},
	{"AUTOSCALER_MAX_LAUNCH_BATCH", "max_launch_batch"},
	{"AUTOSCALER_UPDATE_INTERVAL_S", "list_interval_s"},
	{startTimeoutVariable, "start_timeout_s"},
}

// InheritEnvironment goes through the settings that Ray's variables can set. It copies those in which a policy differs
// from what is explained otherwise, and returns their names.
func InheritEnvironment(into, from, explained *events.Policy) (names []string) {
	type policy = events.Policy
	policies := [3]*policy{into, from, explained}
	return slices.Concat(
		inherit("conserve_gpu_nodes", policies, func(p *policy) *bool { return &p.ConserveGPUs }),
		inherit("heartbeat_timeout_s", policies, func(p *policy) *time.Duration { return &p.HeartbeatTimeout }),
		inherit("max_concurrent_launches", policies, func(p *policy) *int { return &p.MaxConcurrentLaunches }),
		inherit("max_launch_batch", policies, func(p *policy) *int { return &p.MaxLaunchBatch }),
		inherit("list_interval_s", policies, func(p *policy) *time.Duration { return &p.ListInterval }),
		inherit("start_timeout_s", policies, func(p *policy) *time.Duration { return &p.StartTimeout }),
	)
}

func inherit[T comparable](name string, policies [3]*events.Policy, field func(*events.Policy) *T) []string {
	into, from, explained := field(policies[0]), field(policies[1]), field(policies[2])
	if *from == *explained {
		return nil
	}
	*into = *from
	return []string{name}
}

// retiredVariables change what Ray does in ways that a user would miss.
var retiredVariables = []struct{ name, instead string }{
	{"RAY_AUTOSCALER_FATESHARE_WORKERS", "tidelog never removes workers because it exits"},
	{"RAY_AUTOSCALER_UTILIZATION_SCORER", "set priority and price_per_hour under provider.tidelog.node_types"},
}

// ReadEnvironment reads Ray's variables, for a cluster that has no cluster file.
func ReadEnvironment(getenv func(name string) string) (Environment, error) {
	return ReadEnvironmentFor("", getenv)
}

// ReadEnvironmentFor applies the variables to the defaults of a provider.
func ReadEnvironmentFor(provider string, getenv func(name string) string) (Environment, error) {
	dialect, _ := table.Find(provider)
	result := Environment{Policy: dialect.DefaultPolicy(), MetricsPort: defaultMetricsPort}
	for _, variable := range policyVariables {
		if value := getenv(variable.name); value != "" {
			if err := result.Policy.Set(variable.setting, value); err != nil {
				return result, fmt.Errorf("the environment variable %s sets %w", variable.name, err)
			}
		}
	}
	var startErr, intervalErr, portErr error
	result.NodeStartWait, startErr = seconds(getenv, startWaitVariable, 15*time.Minute)
	result.SSHInterval, intervalErr = seconds(getenv, "AUTOSCALER_NODE_SSH_INTERVAL_S", 5*time.Second)
	if getenv(startTimeoutVariable) == "" {
		// Someone who gives slow machines longer to answer does not want them removed meanwhile.
		result.Policy.StartTimeout = max(result.Policy.StartTimeout, result.NodeStartWait)
	}
	if value := strings.TrimSpace(getenv("AUTOSCALER_METRIC_PORT")); value != "" {
		port, err := strconv.ParseUint(value, 10, 16)
		result.MetricsPort = int(port)
		if err != nil {
			portErr = fmt.Errorf("the environment variable AUTOSCALER_METRIC_PORT is %q: use a port from 0 to 65535",
				value)
		}
	}
	return result, cmp.Or(startErr, intervalErr, portErr)
}

func seconds(getenv func(string) string, name string, otherwise time.Duration) (time.Duration, error) {
	const never = 50 * 365 * 24 * time.Hour
	text := strings.TrimSpace(getenv(name))
	if text == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value > 0) {
		return 0, fmt.Errorf("the environment variable %s is %q: use a number of seconds above 0", name, text)
	}
	return time.Duration(min(value, never.Seconds()) * float64(time.Second)), nil
}

func (l *loader) readEnvironment() {
	environment, err := ReadEnvironmentFor(l.top.node.Get("provider", "type").Scalar(), l.options.Getenv)
	l.fail(err)
	c := l.config
	c.Policy, c.MetricsPort = *cmp.Or(l.options.Defaults, &environment.Policy), environment.MetricsPort
	c.NodeStartWait, c.SSHInterval = environment.NodeStartWait, environment.SSHInterval
	for _, variable := range retiredVariables {
		if value := l.options.Getenv(variable.name); value != "" && value != "0" {
			l.warnAt(0, "the environment variable %s has no effect: %s", variable.name, variable.instead)
		}
	}
}
