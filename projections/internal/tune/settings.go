package tune

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// The settings that are tried. The last two are those of a node type.
const (
	idleMinutes = "idle_timeout_minutes"
	consolidate = "consolidate"
	headroom    = "headroom"
	idleSeconds = "idle_timeout_s"
	minWorkers  = "min_workers"
)

// Settings are values by the keys of `replay --set`: numbers, booleans and, for headroom, a list.
type Settings map[string]any

func (s Settings) keys() []string { return slices.Sorted(maps.Keys(s)) }

// text writes a value as YAML on one line.
func (s Settings) text(key string) string {
	if list, ok := s[key].([]events.Headroom); ok {
		return headroomText(list)
	}
	text, _ := json.Marshal(s[key]) // numbers and booleans cannot fail
	return string(text)
}

// String gives the form "consolidate=true, idle_timeout_minutes=1".
func (s Settings) String() string {
	var parts []string
	for _, key := range s.keys() {
		parts = append(parts, key+"="+s.text(key))
	}
	return strings.Join(parts, ", ")
}

// apply changes a policy. It passes over the settings of a type which that lacks.
func (s Settings) apply(policy events.Policy) events.Policy {
	for _, key := range s.keys() {
		if list, ok := s[key].([]events.Headroom); ok {
			policy.Headroom = list
		} else {
			_ = policy.Set(key, s.text(key))
		}
	}
	return policy
}

// with returns a copy with one more setting, less all that change nothing in a policy.
func (s Settings) with(key string, value any, policy events.Policy) Settings {
	more := Settings{}
	maps.Copy(more, s)
	more[key] = value
	for _, key := range more.keys() {
		fewer := maps.Clone(more)
		delete(fewer, key)
		if sameTuning(more.apply(policy), fewer.apply(policy)) {
			more = fewer
		}
	}
	return more
}

// sameTuning reports whether two policies with the same types agree in all that is tried.
func sameTuning(a, b events.Policy) bool {
	sameType := func(x, y events.NodeType) bool {
		return x.MinWorkers == y.MinWorkers && a.IdleTimeoutOf(&x) == b.IdleTimeoutOf(&y)
	}
	return a.Consolidate == b.Consolidate && headroomText(a.Headroom) == headroomText(b.Headroom) &&
		slices.EqualFunc(a.Types, b.Types, sameType)
}

// tunedAs returns an earlier policy with all that is tried as it is in the present one.
func tunedAs(present, earlier events.Policy) events.Policy {
	earlier.IdleTimeout, earlier.Consolidate = present.IdleTimeout, present.Consolidate
	earlier.Headroom, earlier.Types = present.Headroom, slices.Clone(earlier.Types)
	for i := range earlier.Types {
		t := &earlier.Types[i]
		if now := present.Type(t.Name); now != nil {
			t.IdleTimeout, t.MinWorkers = now.IdleTimeout, min(now.MinWorkers, t.MaxWorkers)
		}
	}
	return earlier
}

// timeouts are those that are tried. Below half a minute, nodes go while a driver is between two steps.
var timeouts = []time.Duration{
	30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour,
}
