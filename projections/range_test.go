package projections_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func TestALiveLogReachesToThePresent(t *testing.T) {
	for quiet, notes := range map[time.Duration]int{8 * time.Second: 0, time.Hour: 1} {
		log := logOf(time.Now().Add(-quiet), &events.ConfigChanged{Policy: events.DefaultPolicy()})
		told := 0
		list := func(ctx context.Context, live bool, filter projections.Filter) error {
			history := projections.New(projections.Options{Source: log, Live: live})
			return history.Entries(ctx, filter, func(projections.Entry) error { return errors.New("an entry was listed") })
		}
		lately := projections.Filter{Silent: func(projections.Silence) { told++ }}
		for _, since := range []string{"5s", time.Now().Add(-2 * time.Second).Format(time.TimeOnly)} {
			lately.Since, told = must(projections.ParseWhen(since)), 0
			if err := list(t.Context(), true, lately); err != nil || told != notes {
				t.Errorf("since %s, quiet for %s: %v, and %d notes", since, quiet, err, told)
			}
			if err := list(t.Context(), false, lately); !errors.Is(err, projections.ErrNoRecords) {
				t.Errorf("since %s with no daemon: %v", since, err)
			}
		}
		coming := projections.Filter{Range: projections.Range{Since: must(projections.ParseWhen("in 5m"))}}
		if err := list(t.Context(), true, coming); !errors.Is(err, projections.ErrNoRecords) {
			t.Errorf("a time to come: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		coming.Follow = true
		if err := list(ctx, true, coming); err != nil {
			t.Errorf("following: %v", err)
		}
		cancel()
	}
}
