//go:build bench

package bench

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// A chronicle writes the history of 1,000 nodes, of which 2% change each second and one is replaced each minute.
// It notes verdicts without running the rules, as weeks of them would take hours.
type chronicle struct {
	journal *commands.Journal
	dice    *rand.Rand
	start   time.Time
	now     time.Duration
	archive *archive.Writer
	// recent are the records that are not shipped, from sequence first on.
	recent []events.Record
	first  events.Seq
}

func (c *chronicle) Bounds(context.Context) (first, last events.Seq, err error) {
	return 1, c.first + events.Seq(len(c.recent)) - 1, nil
}

func (c *chronicle) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		if from < c.first {
			for record, err := range c.archive.Read(ctx, from, min(to, c.first-1)) {
				if !yield(record, err) {
					return
				}
			}
		}
		for seq := max(from, c.first); seq <= to; seq++ {
			if !yield(c.recent[seq-c.first], nil) {
				return
			}
		}
	}
}

func (c *chronicle) addNode() {
	id := c.journal.State().NextNodeID()
	instance := events.Instance{ID: fmt.Sprintf("i-%017x", id), Type: "worker", State: events.InstanceRunning, IP: fmt.Sprintf("10.%d.%d.%d", id>>16, id>>8&255, id&255)}
	c.journal.Note(&events.InstanceSeen{Node: id, Instance: instance})
	c.journal.Note(&events.RayJoined{Node: id, Life: events.Life{RayID: fmt.Sprintf("%016x%040x", c.dice.Uint64(), id), InstanceID: instance.ID, Total: cpus(8)}})
	c.journal.Note(&events.NodeVerdict{Node: id, Reasons: events.KeepBusy})
}

func (c *chronicle) extend(t *testing.T, until time.Duration) {
	const interval = 5 * time.Second
	var uses []events.Resources
	for used := range 9 {
		uses = append(uses, cpus(used))
	}
	for ; c.now < until; c.now += interval {
		c.journal.Begin(c.start.Add(c.now), c.now)
		state := c.journal.State()
		if c.now == 0 {
			c.journal.Note(&events.ConfigChanged{Policy: workerPolicy()})
		} else if c.now%time.Minute == 0 {
			c.journal.Note(&events.Terminated{Node: state.Nodes()[0].ID})
		}
		for len(state.Nodes()) < 1000 {
			c.addNode()
		}
		var verdicts []events.Event
		for range 100 {
			node := state.Nodes()[c.dice.IntN(1000)]
			beat, reason := &events.Heartbeat{Node: node.ID, InUse: uses[c.dice.IntN(9)]}, events.KeepBusy
			if len(beat.InUse) == 0 {
				beat.Activity, reason = events.Idle, events.KeepIdleTimeoutNotReached
			}
			if c.journal.Note(beat); reason != node.Verdict.Reasons {
				verdicts = append(verdicts, &events.NodeVerdict{Node: node.ID, Reasons: reason})
			}
		}
		c.journal.Note(&events.ViewSeen{View: events.ViewRay})
		for _, verdict := range verdicts {
			c.journal.Note(verdict)
		}
		if c.recent = append(c.recent, must(c.journal.Seal())...); c.journal.CheckpointDue() {
			c.recent = append(c.recent, must(c.journal.Checkpoint())...)
		}
		if len(c.recent) > 20_000 || c.now+interval >= until {
			check(t, c.archive.Ship(t.Context(), c))
			c.first, c.recent = c.first+events.Seq(len(c.recent)), nil
		}
	}
}

// whyAt asks about a node at a random moment of a history's first part.
func (c *chronicle) whyAt(within time.Duration) []string {
	at := time.Duration(c.dice.Int64N(int64(within)))
	return []string{"why", fmt.Sprintf("i-%017x", int(at/time.Minute)+500), "--at", c.start.Add(at).Format(time.RFC3339)}
}

// timeQuery times a whole run of the command.
func timeQuery(t *testing.T, dir string, args ...string) time.Duration {
	began := time.Now()
	testbed.Tidelog(t, append(args, "--from", dir)...)
	return time.Since(began)
}

func medianOf(runs int, run func() time.Duration) time.Duration {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = run()
	}
	return median(times).Round(time.Millisecond)
}

// TestHistory times replay and the query commands on a history, and `why --at` also on one ten times as long.
func TestHistory(t *testing.T) {
	short, long, week := t.TempDir(), t.TempDir(), time.Duration(setting(t, "HOURS", 1, 7*24))*time.Hour
	// The binary is built first, as Go's own cache moves with this variable too.
	testbed.Binary(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	c := &chronicle{
		journal: commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}, Epoch: events.UUID{2}}), dice: rand.New(rand.NewPCG(1, 1)),
		start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), archive: must(archive.NewWriter(t.Context(), archive.Options{Location: long, Cluster: "bench"})), first: 1,
	}
	c.extend(t, week)
	check(t, os.CopyFS(short, os.DirFS(long)))
	name := func(dir string, length time.Duration) string {
		return fmt.Sprintf("%.0f hours of 1,000 nodes (%d MB)", length.Hours(), diskUse(dir)/1e6)
	}

	count, began := 0, time.Now()
	must(replay.Scan(t.Context(), c.archive, replay.ScanOptions{From: 1, To: c.first - 1, Visit: func(state *aggregate.State, commit events.Commit) error {
		count += len(commit.Events)
		state.Fold(commit)
		return nil
	}}))
	figure(name(short, week)+": replay", "%.0f events a second", float64(count)/time.Since(began).Seconds())
	audit := func() time.Duration { return timeQuery(t, short, "audit") }
	figure(name(short, week)+": audit", "%s, then %s from the cache", medianOf(1, audit), medianOf(3, audit))
	figure(name(short, week)+": why of a long-gone node", "%s from the cache", medianOf(9, func() time.Duration {
		return timeQuery(t, short, "why", fmt.Sprintf("i-%017x", 1+c.dice.IntN(100)))
	}))

	// The two take turns, so that the machine's load weighs on both alike.
	c.extend(t, 10*week)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var inShort, inLong []time.Duration
	for range 301 {
		inShort, inLong = append(inShort, timeQuery(t, short, c.whyAt(week)...)), append(inLong, timeQuery(t, long, c.whyAt(10*week)...))
	}
	figure(name(short, week)+": why --at, no cache", "%s", median(inShort))
	figure(name(long, 10*week)+": why --at, no cache", "%s", median(inLong))
}
