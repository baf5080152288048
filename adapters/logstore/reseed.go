package logstore

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
)

// resumption says how a damaged log goes on.
type resumption struct {
	// source holds good, the last record that can be folded. With good 0 there is none, and the state starts empty.
	source events.Source
	good   events.Seq
	// after is the end that the new records follow. No sequence is used twice, so it may itself be lost.
	after events.Chain
	lost  []Range
	by    events.Author
}

// reseed makes the records that carry on: a checkpoint, a Repaired fact for each loss, and a pause of removals.
func reseed(ctx context.Context, from resumption) ([]events.Record, error) {
	if len(from.lost) == 0 {
		from.lost = []Range{{}}
	}
	records, err := replay.Reseed(ctx, from.source, replay.ReseedOptions{
		Good: from.good, Next: from.after.Last.Seq + 1, Now: time.Now(),
		Log: cmp.Or(from.after.Last.Log, events.UUID(uuid.New())), Epoch: events.UUID(uuid.New()),
		Repaired: events.Repaired{From: from.lost[0].From, To: from.lost[0].To, By: from.by},
	})
	if err != nil {
		return nil, err
	}
	// Records after a hole stay in the archive as evidence, so the chain goes on from the last of them.
	previous := from.after.Hash
	for i, record := range records {
		commit, err := record.Open()
		if err != nil {
			return nil, err
		}
		commit.Prev = previous
		if i == len(records)-1 {
			for _, each := range from.lost[1:] {
				commit.Events = append(commit.Events, &events.Repaired{From: each.From, To: each.To, By: from.by})
			}
			if from.lost[0] != (Range{}) {
				// A pin may have been among the lost records.
				by := events.Author{User: from.by.User, Why: "a repair lost records: check the pins, then resume"}
				commit.Events = append(commit.Events, &events.Paused{Removals: true, By: by})
			}
		}
		records[i], err = events.Seal(commit)
		if err != nil {
			return nil, err
		}
		previous = records[i].Hash()
	}
	return records, nil
}
