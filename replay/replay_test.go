package replay_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeLog logs a step a second, each adopting some nodes, with a checkpoint after every tenth.
func writeLog(steps, nodesEach int) *sim.Log {
	log, journal := &sim.Log{}, commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}})
	for step := range steps {
		journal.Begin(start.Add(time.Duration(step)*time.Second), time.Duration(step)*time.Second)
		for range nodesEach {
			id := journal.State().NextNodeID()
			journal.Note(&events.InstanceSeen{Node: id, Instance: events.Instance{ID: fmt.Sprint("i-", id)}})
		}
		journal.Decide()
		log.Records = append(log.Records, must(journal.Seal())...)
		if step%10 == 9 || step == steps-1 {
			log.Records = append(log.Records, must(journal.Checkpoint())...)
		}
	}
	return log
}

// rewrite changes one commit and mends the chain after it, as a forger would.
func rewrite(log *sim.Log, seq events.Seq, change func(*events.Commit)) {
	for at := seq; at <= events.Seq(len(log.Records)); at++ {
		commit := must(log.Records[at-1].Open())
		if commit.Prev = log.Records[at-2].Hash(); at == seq {
			change(&commit)
		}
		log.Records[at-1] = must(events.Seal(commit))
	}
}

func TestAVeryLargeStepSpansCommitsAndVerifies(t *testing.T) {
	log := writeLog(1, 40_000)
	checked, err := replay.Verify(t.Context(), log)
	if err != nil || checked.Decisions != 1 || checked.Checkpoints != 1 || checked.Commits < 5 {
		t.Fatalf("got %+v, %v", checked, err)
	}
	if state := must(replay.StateAt(t.Context(), log, checked.Last)); len(state.Nodes()) != 40_000 {
		t.Errorf("the checkpoint has %d nodes", len(state.Nodes()))
	}
}

func TestACraftedLaunchCountIsRefused(t *testing.T) {
	log := writeLog(2, 1)
	rewrite(log, 2, func(c *events.Commit) {
		for i := range events.NodeID(1000) {
			c.Events = append(c.Events, &events.Launch{First: (i + 1) << 20, Count: 1 << 20})
		}
	})
	if _, err := replay.StateAt(t.Context(), log, 2); err == nil || !strings.Contains(err.Error(), "more than 131072 nodes") {
		t.Errorf("got %v", err)
	}
}

func TestVerifyNamesWhatIsWrong(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(*sim.Log)
		want   string
	}{
		"a missing record": {func(log *sim.Log) { log.Records[4] = nil }, "the log is damaged: record @5 is missing or unreadable in memory"},
		"a flipped bit":    {func(log *sim.Log) { log.Records[4][20] ^= 1 }, "at @5: the log is damaged: a record fails its checksum"},
		"a replaced record": {func(log *sim.Log) {
			commit := must(log.Records[4].Open())
			commit.WallMS++
			log.Records[4] = must(events.Seal(commit))
		}, "the log is damaged: the link from @5 to @6 is broken"},
		"a forged command": {func(log *sim.Log) {
			rewrite(log, 5, func(c *events.Commit) { c.Events = append(c.Events, &events.Terminate{Node: 1, Reason: "idle"}) })
		}, `the decision at @5 differs: the log has terminate {"node":1,"reason":"idle"}, but the rules give nothing more`},
		"a forged fact": {func(log *sim.Log) {
			rewrite(log, 5, func(c *events.Commit) { c.Events[0].(*events.InstanceSeen).Instance.IP = "10.0.0.1" })
		}, "the log is damaged: the checkpoint at @11 is not the fold of the commits before it"},
	} {
		log := writeLog(20, 1)
		test.damage(log)
		if _, err := replay.Verify(t.Context(), log); err == nil || err.Error() != test.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDecisionsOfOtherPolicyVersionsAreOnlyCounted(t *testing.T) {
	log := writeLog(20, 1)
	rewrite(log, 5, func(c *events.Commit) {
		c.PolicyVersion++
		c.Events = append(c.Events, &events.Advice{Type: "a", Launch: 1})
	})
	if checked, err := replay.Verify(t.Context(), log); err != nil || checked.OtherPolicy != 1 || checked.Decisions != 19 {
		t.Errorf("got %+v, %v", checked, err)
	}
}

func TestSeekFindsTheLastCommitByATime(t *testing.T) {
	log := writeLog(35, 1)
	span := must(replay.SpanOf(t.Context(), log))
	for second := range 40 {
		found := must(replay.Seek(t.Context(), log, span, start.Add(time.Duration(second)*time.Second+time.Millisecond)))
		if nodes := len(must(replay.StateAt(t.Context(), log, found.Seq)).Nodes()); nodes != min(35, second+1) {
			t.Errorf("after %d s there are %d nodes", second, nodes)
		}
	}
}

func TestOnlyAHoleThatARepairLoggedIsAccepted(t *testing.T) {
	for _, owned := range []events.Seq{15, 14} {
		log := writeLog(20, 1)
		log.Records = append(slices.Clip(log.Records[:14]), nil)
		log.Records = append(log.Records, must(replay.Reseed(t.Context(), log, replay.ReseedOptions{
			Good: 14, Next: 16, Now: start.Add(time.Hour), Repaired: events.Repaired{From: owned, To: owned},
		}))...)
		checked, err := replay.Verify(t.Context(), log)
		if owned == 15 && (err != nil || !slices.Equal(checked.Lost, [][2]events.Seq{{15, 15}})) {
			t.Errorf("got %+v, %v", checked, err)
		}
		if owned == 14 && !errors.Is(err, events.ErrDamaged) {
			t.Errorf("a hole that no repair covers gave %v", err)
		}
		if state := must(replay.StateAt(t.Context(), log, 17)); len(state.Nodes()) != 13 {
			t.Errorf("the log goes on with %d nodes", len(state.Nodes()))
		}
	}
}
