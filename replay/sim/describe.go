package sim

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Describe gives the scenario's cluster and story for a person to read.
func (s *Scenario) Describe() string {
	var text strings.Builder
	p := &s.policy
	fmt.Fprintf(&text, "%s: max_workers %d, idle timeout %s, start timeout %s, back-off up to %s, liveness check %t\n",
		s.name, p.MaxWorkers, p.IdleTimeout, p.StartTimeout, p.BackoffMax, p.CheckLiveness)
	fmt.Fprintf(&text, "  upscaling speed %s, batch %d, outdated grace %s, over-limit grace %s, views every %s\n",
		p.UpscalingSpeed, p.MaxLaunchBatch, orNone(p.OutdatedGrace), orNone(p.OverLimitGrace), s.rayInterval)
	if p.Updaters {
		fmt.Fprintf(&text, "  updaters, %d at once, no_restart %t\n", p.MaxConcurrentUpdates, p.NoRestart)
	}
	fmt.Fprintf(&text, "  consolidate %t, max age %s, return %s, leak expiry %s, request expiry %s, schedules %v\n",
		p.Consolidate, orNone(p.MaxNodeAge), orNone(p.ReturnToPreferred), orNone(p.LeakExpiry), orNone(p.RequestExpiry),
		p.Schedules)
	for _, t := range p.Types {
		text.WriteString(describeType(t, s.kinds[t.Name]))
	}
	for _, c := range s.story {
		at := time.Duration(c.At)
		c.At = 0
		keys, _ := json.Marshal(c)
		fmt.Fprintf(&text, "%10s %s", at, strings.NewReplacer(`":`, ": ", `,"`, ", ", `"`, "").Replace(string(keys)))
		if c.Fault != nil && c.Fault.lasts {
			text.WriteString(" for good")
		}
		text.WriteString("\n")
	}
	if s.ending == afterHours {
		text.WriteString("It is then watched for hours.\n")
	}
	return text.String()
}

func describeType(t events.NodeType, kind machineKind) string {
	price := "none"
	if t.Priced() {
		price = t.PricePerHour.String()
	}
	return fmt.Sprintf("%s: %s %v, %d to %d workers, hosts %d, priority %d, price %s, subnets %v\n",
		t.Name, t.Resources, t.Labels, t.MinWorkers, t.MaxWorkers, max(1, t.Hosts), t.Priority, price, t.Subnets) +
		fmt.Sprintf("  shows %s %v, running %d, boot %s, setup %s, stock %s, ignores_whole %t",
			kind.resources, kind.labels, kind.running, kind.boot, kind.setup, orNone(kind.stock), kind.ignoresWhole) +
		fmt.Sprintf(", is_quota %t, largest_call %d, stopped %d, cloud_price %s\n",
			kind.isQuota, kind.largestCall, kind.stopped, orNone(kind.price))
}

func orNone[T any](value *T) string {
	if value == nil {
		return "none"
	}
	return fmt.Sprint(*value)
}
