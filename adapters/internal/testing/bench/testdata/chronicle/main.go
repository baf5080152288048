// Chronicle writes the archive of a cluster in which 2% of the nodes change each second, and one in 1,000 is replaced
// each minute. It notes verdicts without running the rules, as weeks of them would take hours.
//
// It is built within each release that is measured, so it uses only what the first one has.
package main

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

var (
	dir      = flag.String("dir", "", "the archive's folder")
	start    = flag.Int64("start", 0, "the Unix time of the first commit")
	length   = flag.Duration("length", time.Hour, "the length of the history")
	nodes    = flag.Int("nodes", 1000, "the size of the cluster")
	interval = flag.Duration("interval", 5*time.Second, "the time between two commits")
	segment  = flag.Duration("segment", 0, "the time between two checkpoints, if not the daemon's")
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func cpus(count int) events.Resources {
	return events.ResourcesOf(map[string]float64{"CPU": float64(count)})
}

// A chronicle is a source of the records since the last checkpoint.
type chronicle struct {
	journal *commands.Journal
	dice    *rand.Rand
	uses    []events.Resources
	first   events.Seq
	records []events.Record
}

func (c *chronicle) Bounds(context.Context) (first, last events.Seq, err error) {
	return c.first, c.first + events.Seq(len(c.records)) - 1, nil
}

func (c *chronicle) Read(_ context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := from; seq <= to && yield(c.records[seq-c.first], nil); seq++ {
		}
	}
}

// writeSegment writes what a daemon would, but does not wait for the disk.
func (c *chronicle) writeSegment() {
	first, last, _ := c.Bounds(context.Background())
	file := must(os.Create(filepath.Join(*dir, fmt.Sprintf("%016d-%016d.tlog", first, last))))
	check(archive.Write(context.Background(), file, archive.WriteOptions{Source: c}))
	check(file.Close())
	c.first, c.records = last+1, nil
}

func (c *chronicle) configure() {
	policy := events.DefaultPolicy()
	policy.Cluster, policy.IdleTimeout = "bench", 100*24*time.Hour
	policy.Types = []events.NodeType{
		{Name: "worker", Resources: cpus(8), MaxWorkers: events.Unlimited, PricePerHour: events.One},
	}
	c.journal.Note(&events.ConfigChanged{Policy: policy})
}

func (c *chronicle) addNode() {
	id := c.journal.State().NextNodeID()
	instance := events.Instance{
		ID: fmt.Sprintf("i-%017x", id), Type: "worker", State: events.InstanceRunning,
		IP: fmt.Sprintf("10.%d.%d.%d", id>>16, id>>8&255, id&255),
	}
	life := events.Life{RayID: fmt.Sprintf("%016x%040x", c.dice.Uint64(), id), InstanceID: instance.ID, Total: cpus(8)}
	c.journal.Note(&events.InstanceSeen{Node: id, Instance: instance})
	c.journal.Note(&events.RayJoined{Node: id, Life: life})
	c.journal.Note(&events.NodeVerdict{Node: id, Reasons: events.KeepBusy})
}

func (c *chronicle) step(now time.Duration) {
	c.journal.Begin(time.Unix(*start, 0).Add(now), now)
	state := c.journal.State()
	if now == 0 {
		c.configure()
	}
	for replaced := int(now/time.Minute) * *nodes / 1000; now > 0 && int(state.Nodes()[0].ID) <= replaced; {
		c.journal.Note(&events.Terminated{Node: state.Nodes()[0].ID})
	}
	for len(state.Nodes()) < *nodes {
		c.addNode()
	}
	var verdicts []events.Event
	for range *nodes / 10 {
		node := state.Nodes()[c.dice.IntN(*nodes)]
		beat, reason := &events.Heartbeat{Node: node.ID, InUse: c.uses[c.dice.IntN(len(c.uses))]}, events.KeepBusy
		if len(beat.InUse) == 0 {
			beat.Activity, reason = events.Idle, events.KeepIdleTimeoutNotReached
		}
		c.journal.Note(beat)
		if reason != node.Verdict.Reasons {
			verdicts = append(verdicts, &events.NodeVerdict{Node: node.ID, Reasons: reason})
		}
	}
	c.journal.Note(&events.ViewSeen{View: events.ViewRay})
	for _, verdict := range verdicts {
		c.journal.Note(verdict)
	}
	c.records = append(c.records, must(c.journal.Seal())...)
}

func main() {
	flag.Parse()
	check(os.MkdirAll(*dir, 0o700))
	c := &chronicle{
		journal: commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}, Epoch: events.UUID{2}}),
		dice:    rand.New(rand.NewPCG(1, 1)), first: 1,
	}
	for used := range 9 {
		c.uses = append(c.uses, cpus(used))
	}
	for now := time.Duration(0); now < *length; now += *interval {
		c.step(now)
		if c.journal.CheckpointDue() || (*segment > 0 && (now+*interval)%*segment < *interval) {
			c.writeSegment()
			c.records = must(c.journal.Checkpoint())
		}
	}
	c.writeSegment()
	// A writer with nothing to add still leaves beside the segments whatever its release keeps there.
	writer := must(archive.NewWriter(context.Background(), archive.Options{Location: *dir}))
	check(writer.Ship(context.Background(), writer))
}
