package events

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// typePrefix starts the keys of per-type settings: node_types.NAME.SETTING.
const typePrefix = "node_types."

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
		"max_node_age_s":          optionalSeconds(&p.MaxNodeAge, time.Second),
		"leak_expiry_s":           optionalSeconds(&p.LeakExpiry, time.Second),
		"request_expiry_s":        optionalSeconds(&p.RequestExpiry, time.Second),
		"return_to_preferred_s":   optionalSeconds(&p.ReturnToPreferred, time.Second),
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

func (t *NodeType) setPrice(value string) error {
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

// Set changes one setting, named as users write it: "idle_timeout_minutes", or "node_types.gpu.max_workers".
// It leaves other copies of the policy alone.
func (p *Policy) Set(key, value string) error {
	setters, name, others := p.setters(), key, ", or "+typePrefix+"TYPE.KEY"
	if rest, perType := strings.CutPrefix(key, typePrefix); perType {
		dot := strings.LastIndexByte(rest, '.')
		if dot < 0 {
			return fmt.Errorf("%q names no setting: write %sTYPE.SETTING", key, typePrefix)
		}
		p.Types = slices.Clone(p.Types)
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
		return fmt.Errorf("%s: %w", key, err)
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

// isSeveralKeys tells a forgotten comma from a key with a space.
func isSeveralKeys(text string) bool {
	unusual := func(word string) bool { return !slices.Contains(DefaultPolicy().JobMetadataKeys, word) }
	words := strings.Fields(text)
	return len(words) > 1 && !slices.ContainsFunc(words, unusual)
}

// ErrNoSuchType is wrapped by the error of [Policy.Set] for a node type that the policy lacks.
var ErrNoSuchType = errors.New("there is no node type")

func number(value string, least float64) (float64, error) {
	parsed, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(parsed) {
		return 0, fmt.Errorf("%q is not a number", value)
	}
	if parsed < least {
		return 0, fmt.Errorf("%s is too small: use %g or more", value, least)
	}
	return min(parsed, Unlimited), nil
}

func whole(field *int, least int) setter {
	return func(value string) error {
		parsed, err := number(value, float64(least))
		if err == nil && parsed != math.Trunc(parsed) {
			err = fmt.Errorf("%s is not a whole number", value)
		}
		if err == nil {
			*field = int(parsed)
		}
		return err
	}
}

func amount(field *Amount) setter {
	return func(value string) error {
		parsed, err := number(value, 0)
		if err == nil {
			*field = AmountOf(parsed)
		}
		return err
	}
}

// longestSpan stands for "never", and leaves room to add it to any log time.
const longestSpan = 50 * 365 * 24 * time.Hour

func span(field *time.Duration, unit, least time.Duration) setter {
	return func(value string) error {
		parsed, err := number(value, float64(least)/float64(unit))
		if err == nil {
			*field = time.Duration(min(parsed*float64(unit), float64(longestSpan))).Round(time.Millisecond)
		}
		return err
	}
}

func optionalSeconds(field **time.Duration, least time.Duration) setter {
	return func(value string) error {
		parsed := new(time.Duration)
		err := span(parsed, time.Second, least)(value)
		if err == nil {
			*field = parsed
		}
		return err
	}
}

func flag(field *bool) setter {
	return func(value string) error {
		parsed, err := strconv.ParseBool(value)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		*field = parsed
		return nil
	}
}
