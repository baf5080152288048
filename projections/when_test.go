package projections

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay/timetext"
)

func TestATimeOfDayTakesItsDateFromTheLogAndTheOtherEnd(t *testing.T) {
	const layout = "02 15:04"
	march := func(text string) time.Time {
		at, _ := time.Parse("2006-01-"+layout, "2026-03-"+text)
		return at
	}
	week := reach{start: march("01 12:00"), end: march("08 04:35"), now: march("08 04:35")}
	evening := reach{start: march("01 12:00"), end: march("08 23:00")}
	hour := reach{start: march("08 02:00"), end: march("08 03:00")}
	late := reach{start: march("08 21:00"), end: march("08 23:00")}
	live := reach{start: march("08 02:00"), end: march("08 04:35"), live: true}
	for _, c := range []struct {
		log                    reach
		since, until, from, to string
	}{
		{week, "22:00", "", "07 22:00", ""},
		{week, "", "05:00", "", "07 05:00"},
		{week, "22:00", "02:00", "07 22:00", "08 02:00"},
		{week, "02:00", "05:00", "08 02:00", "08 05:00"},
		{week, "18:00", "09:00", "07 18:00", "08 09:00"},
		{week, "09:00", "17:00", "07 09:00", "07 17:00"},
		{week, "2026-03-03 22:00", "02:00", "03 22:00", "04 02:00"},
		{week, "22:00", "2026-03-04 02:00", "03 22:00", "04 02:00"},
		{week, "11:00", "2026-03-01 13:00", "01 11:00", "01 13:00"},
		{week, "3d", "02:00", "05 04:35", "08 02:00"},
		{week, "yesterday", "02:00", "07 00:00", "08 02:00"},
		{week, "2h", "05:00", "08 02:35", "08 05:00"},
		{evening, "22:00", "02:00", "07 22:00", "08 02:00"},
		{late, "22:00", "02:00", "08 22:00", "09 02:00"},
		{hour, "22:00", "", "07 22:00", ""},
		{hour, "05:00", "", "08 05:00", ""},
		{hour, "05:00", "06:00", "08 05:00", "08 06:00"},
		{hour, "12:00", "02:30", "07 12:00", "08 02:30"},
		{hour, "02:40", "02:30", "08 02:40", "08 02:30"},
		{hour, "02:40", "2026-03-08 02:30", "08 02:40", "08 02:30"},
		{live, "05:00", "", "07 05:00", ""},
		{live, "", "05:00", "", "08 05:00"},
	} {
		when := func(text string) When {
			written, _ := timetext.Parse(text, c.log.end)
			return When{written: written}
		}
		got := c.log.fixEnds(Range{when(c.since), when(c.until)}, time.Time{}, time.Time{})
		from, to := got.Since.written.Wall, got.Until.written.Wall
		if !from.Equal(march(c.from)) || !to.Equal(march(c.to)) {
			t.Errorf("%q to %q in a log that ends at %s is %s to %s", c.since, c.until, c.log.end.Format(layout), from.Format(layout), to.Format(layout))
		}
	}
}

func TestAPrintedLengthIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := words.Span(time.Duration(rapid.Int64Range(0, 1e8).Draw(t, "seconds")) * time.Second)
		when, err := ParseWhen(text + " ago")
		if err != nil || words.Span(*when.written.Ago) != text {
			t.Fatalf("%q: %v", text, err)
		}
	})
}
