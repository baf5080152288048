package ray

import (
	"bytes"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
)

const (
	observedMonitor = "Ray's own autoscaler"
	monitorRival    = observedMonitor + " (start the head with --no-monitor)"
)

var (
	statusKey  = key{"", "__autoscaling_status"}
	metricsKey = key{"", "AutoscalerMetricsAddress"}
)

// monitor watches for Ray's own autoscaler, by the traces that it leaves:
//
//   - both versions write their metrics address as they start, some time before their first round;
//   - the first version rewrites a status with the time in it in every round;
//   - the second names the state that it saw in every report, where tidelog always writes 0.
//
// A trace that is new to us counts as live until it has stood unchanged for a while. It is then noted in Ray's store as
// harmless, so that no later daemon waits for it again. An observer notes nothing.
type monitor struct {
	traces   [3]trace
	observes bool
	// rounds counts the traces that were seen to be rewritten. One that is only found may be a dead autoscaler's.
	rounds *atomic.Uint64
}

// MonitorRounds rises with the views that prove Ray's own autoscaler to be at work. A rival in a view only may be.
func (c *Client) MonitorRounds() uint64 { return c.monitorRounds.Load() }

type trace struct {
	value []byte
	// changed is zero for a trace that is harmless.
	changed time.Time
}

// monitorSilence allows for slow rounds, which a busy provider makes much longer than the pause between them.
func monitorSilence(getenv func(string) string) time.Duration {
	pause, _ := strconv.ParseUint(getenv("AUTOSCALER_UPDATE_INTERVAL_S"), 10, 16)
	return max(time.Minute, 3*time.Duration(pause)*time.Second)
}

func harmlessKey(value []byte) key { return key{ownNamespace, "harmless/" + fingerprint(value)} }

func (m *monitor) watch(
	ctx context.Context, h *head, stored *raypb.Report, keys map[key][]byte, now time.Time, silence time.Duration,
) (rival string, err error) {
	values := [len(m.traces)][]byte{keys[metricsKey], keys[statusKey]}
	if stored.GetStateSeen() != 0 {
		values[2] = strconv.AppendInt(nil, stored.GetStateSeen(), 10)
	}
	for i := range m.traces {
		if err := m.update(ctx, h, &m.traces[i], values[i], now, silence); err != nil {
			return "", err
		}
		switch {
		case m.traces[i].changed.IsZero():
		case m.observes:
			rival = observedMonitor
		default:
			rival = monitorRival
		}
	}
	return rival, nil
}

func (m *monitor) update(
	ctx context.Context, h *head, t *trace, value []byte, now time.Time, silence time.Duration,
) error {
	if len(value) > 0 && !bytes.Equal(value, t.value) {
		harmless, err := h.get(ctx, harmlessKey(value))
		if err != nil {
			return err
		}
		if harmless == nil && t.value != nil {
			m.rounds.Add(1)
		}
		t.value = value
		if harmless == nil {
			t.changed = now
		}
	}
	if t.changed.IsZero() || now.Sub(t.changed) < silence {
		return nil
	}
	if !m.observes {
		if err := h.put(ctx, harmlessKey(t.value), []byte("1")); err != nil {
			return err
		}
	}
	t.changed = time.Time{}
	return nil
}
