package events

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// typePrefix starts the keys of per-type settings: node_types.NAME.SETTING.
const typePrefix = "node_types."

// The settings that other settings, or checks of the whole policy, refer to.
const (
	costKey      = "max_cost_per_hour"
	resourcesKey = "max_resources"
	headroomKey  = "headroom"
	schedulesKey = "schedules"
)

// IsStructured reports whether a setting takes a list or a mapping, which [Policy.Set] reads as YAML or JSON.
func IsStructured(key string) bool {
	return key == resourcesKey || key == headroomKey || key == schedulesKey
}

// IsUnset reports whether a value unsets an optional setting.
func IsUnset(value string) bool { return strings.EqualFold(value, "none") || value == "null" }

// A setter parses a value and stores it.
type setter func(value string) error

func (p *Policy) setters() map[string]setter {
	return map[string]setter{
		"max_workers":             whole(&p.MaxWorkers, 0),
		"upscaling_speed":         amount(&p.UpscalingSpeed),
		"idle_timeout_minutes":    span(&p.IdleTimeout, time.Minute, 0),
		"heartbeat_timeout_s":     span(&p.HeartbeatTimeout, time.Second, 0),
		"start_timeout_s":         span(&p.StartTimeout, time.Second, time.Second),
		"slow_start_s":            optionalSeconds(&p.SlowStart, time.Second),
		"outdated_grace_s":        optionalSeconds(&p.OutdatedGrace, 0),
		"over_limit_grace_s":      optionalSeconds(&p.OverLimitGrace, 0),
		"settle_window_s":         span(&p.SettleWindow, time.Second, 0),
		"vanish_timeout_s":        span(&p.VanishTimeout, time.Second, 0),
		"blocked_timeout_s":       span(&p.BlockedTimeout, time.Second, 0),
		"backoff_min_s":           span(&p.BackoffMin, time.Second, 100*time.Millisecond),
		"backoff_max_s":           span(&p.BackoffMax, time.Second, 100*time.Millisecond),
		"list_interval_s":         span(&p.ListInterval, time.Second, 100*time.Millisecond),
		"removal_budget_percent":  whole(&p.RemovalBudgetPercent, 0),
		"max_launch_batch":        whole(&p.MaxLaunchBatch, 1),
		"max_concurrent_launches": whole(&p.MaxConcurrentLaunches, 1),
		"max_concurrent_updates":  whole(&p.MaxConcurrentUpdates, 1),
		"conserve_gpu_nodes":      flag(&p.ConserveGPUs),
		"consolidate":             flag(&p.Consolidate),
		"max_node_age_s":          secondsOrNever(&p.MaxNodeAge),
		"leak_expiry_s":           secondsOrNever(&p.LeakExpiry),
		"request_expiry_s":        secondsOrNever(&p.RequestExpiry),
		"return_to_preferred_s":   secondsOrNever(&p.ReturnToPreferred),
		costKey:                   p.setMaxCost,
		resourcesKey:              structured(p.setMaxResources),
		headroomKey:               structured(p.setHeadroom),
		schedulesKey:              structured(p.setSchedules),
	}
}

func (t *NodeType) setters() map[string]setter {
	return map[string]setter{
		"min_workers":     whole(&t.MinWorkers, 0),
		"max_workers":     whole(&t.MaxWorkers, 0),
		"idle_timeout_s":  optionalSeconds(&t.IdleTimeout, 0),
		"start_timeout_s": optionalSeconds(&t.StartTimeout, time.Second),
		"priority":        whole(&t.Priority, -Unlimited),
		"price_per_hour":  t.setPrice,
	}
}

func (p *Policy) setMaxCost(value string) error {
	if IsUnset(value) {
		p.MaxCostPerHour = nil
		return nil
	}
	parsed, err := number(value, 0)
	switch {
	case err != nil:
	case parsed == Unlimited:
		p.MaxCostPerHour = nil
	default:
		p.MaxCostPerHour = new(AmountOf(parsed))
	}
	return err
}

func (t *NodeType) setPrice(value string) error {
	if IsUnset(value) {
		t.PricePerHour, t.Free = 0, false
		return nil
	}
	err := amount(&t.PricePerHour)(value)
	if err == nil {
		t.Free = t.PricePerHour == 0
	}
	return err
}

// SettingNames lists the keys that [Policy.Set] takes for the whole cluster and for one node type.
func SettingNames() (cluster, perType []string) {
	return slices.Sorted(maps.Keys(new(Policy).setters())), slices.Sorted(maps.Keys(new(NodeType).setters()))
}

// Set changes one setting, named as users write it: "idle_timeout_minutes", "node_types.gpu.max_workers"
// or "max_resources.GPU". The value "none" unsets an optional one. It leaves other copies of the policy alone.
//
// An error inside a list or mapping wraps a [SettingError]. After an error the policy is as it was, except that
// schedules which name an unknown node type are stored without those settings.
func (p *Policy) Set(key, value string) error {
	if strings.HasPrefix(key, typePrefix) {
		p.Types = slices.Clone(p.Types)
	}
	return p.setInPlace(key, value)
}

// setInPlace is Set for a policy that shares its Types with no other.
func (p *Policy) setInPlace(key, value string) error {
	if resource, one := strings.CutPrefix(key, resourcesKey+"."); one {
		return p.setMaxResource(resource, strings.TrimSpace(value))
	}
	setters, name, others := p.setters(), key, ", or "+typePrefix+"TYPE.KEY"
	if rest, perType := strings.CutPrefix(key, typePrefix); perType {
		dot := strings.LastIndexByte(rest, '.')
		if dot < 0 {
			return fmt.Errorf("%q names no setting: write %sTYPE.SETTING", key, typePrefix)
		}
		nodeType := p.Type(rest[:dot])
		if nodeType == nil {
			return fmt.Errorf("%s: %w %q", key, ErrNoSuchType, rest[:dot])
		}
		setters, name, others = nodeType.setters(), rest[dot+1:], ""
	}
	set, known := setters[name]
	if !known {
		known := strings.Join(slices.Sorted(maps.Keys(setters)), ", ")
		return fmt.Errorf("unknown setting %q: use one of %s%s", key, known, others)
	}
	if err := set(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s: %w", key, unitError(name, strings.TrimSpace(value), err))
	}
	return nil
}

// SetJobMetadataKeys checks and stores [Policy.JobMetadataKeys].
// An error is the rest of a sentence that begins with the setting's name.
func (p *Policy) SetJobMetadataKeys(keys []string) error {
	const mostKeys, longestKey = 16, 100
	if len(keys) > mostKeys {
		return fmt.Errorf("has %d keys: keep at most %d", len(keys), mostKeys)
	}
	for i, key := range keys {
		switch {
		case strings.TrimSpace(key) == "":
			return fmt.Errorf("has nothing as entry %d: remove it, or write [] to log no metadata", i+1)
		case len(key) > longestKey:
			return fmt.Errorf("has more than %d bytes in entry %d", longestKey, i+1)
		case strings.ContainsAny(key, ",*") || key != strings.TrimSpace(key) || isSeveralKeys(key):
			return fmt.Errorf("has %q as one key: write each in full, with commas between, as in [team, user]", key)
		case slices.Contains(keys[:i], key):
			return fmt.Errorf("names %q twice", key)
		}
	}
	p.JobMetadataKeys = slices.Clone(keys)
	return nil
}

// isSeveralKeys reports whether a key with spaces is made of default keys, and so probably lacks its commas.
func isSeveralKeys(text string) bool {
	unusual := func(word string) bool { return !slices.Contains(DefaultPolicy().JobMetadataKeys, word) }
	words := strings.Fields(text)
	return len(words) > 1 && !slices.ContainsFunc(words, unusual)
}

// ErrNoSuchType is wrapped by the error of [Policy.Set] for a node type that the policy lacks.
var ErrNoSuchType = errors.New("there is no node type")
