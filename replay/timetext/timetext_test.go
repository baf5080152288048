package timetext_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/tidelog/tidelog/replay/timetext"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var now = time.Date(2026, 3, 2, 4, 35, 0, 0, must(time.LoadLocation("Europe/Berlin")))

func TestEachFormMeansItsInstant(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-02T03:35:00Z": {"now", "Now", "0", "0s", "04:35"},
		"2026-03-01T23:00:00Z": {"today", "2026-03-02", "12am"},
		"2026-03-02T00:00:00Z": {"today UTC", "2026-03-02 UTC"},
		"2026-02-28T23:00:00Z": {"yesterday"},
		"2026-03-01T21:00:00Z": {
			"22:00", "10pm", "10:00 PM", "21:00Z", "21:00:00 UTC", "16:00 -05:00", "yesterday 22:00", "Yesterday at 10pm",
			"2026-03-01 22:00", "2026-03-01T22:00:00+01:00", "2026-03-01t21:00z", "2026-03-01 23:00 +0200", "2026-03-01 23:00+02",
			"2026-03-01 23:00 UTC+2", "2026-03-02 02:30 +05:30", "2026-03-01 22:00 CET", "2026-03-01 23:00 CEST",
			"2026-03-01 15:00:00 -0600 CST", "2026-03-01 16:00 America/New_York", "2026-03-01T210000.000000Z",
			"1772398800", "1772398800000", "1772398800000000000", "in 9m (2026-03-01 21:00:00 UTC)",
			"“2026-03-01\u00a022:00”", "'22:00',", "\u200b2026‑03‑01 16:00\u202f−05:00.\n",
		},
		"2026-03-01T21:00:00.25Z": {"1772398800.25", "1772398800250", "2026-03-01 22:00:00,250"},
		"2026-03-02T01:35:00Z":    {"2h", "-2h", "now-2h", "2 hours ago", "2h00m ago", "120min", "an hour and 60 minutes ago"},
		"2026-03-02T03:44:00Z":    {"in 9m"},
		"2026-10-25T00:30:00Z":    {"2026-10-25 02:30 +02:00", "2026-10-25 02:30 CEST"},
		"2026-10-25T01:30:00Z":    {"2026-10-25 02:30 CET"},
		"2026-03-08T05:00:00Z":    {"2026-03-08 America/Havana"},
	} {
		for _, text := range texts {
			parsed, err := timetext.Parse(text, now)
			if got := parsed.At(now).UTC().Format(time.RFC3339Nano); err != nil || got != want {
				t.Errorf("%q is %s (%v), not %s", text, got, err, want)
			}
		}
	}
}

func TestADoubtfulTimeIsRefusedWithTheCauseAndTheForms(t *testing.T) {
	for cause, texts := range map[string][]string{
		"a time: write":     {"", `""`, "soon", "+2h", "-2h ago", "1h30", "1,5h", "1e9d", "03/02/2026", "14:5", "2026-03-02 x", "0001-01-01T00:00:00Z", strings.Repeat("1s", 500)},
		"from @1":           {"@0", "@x", "@99999999999999999999"},
		"no unit":           {"4711", "20260302", "202603021405", "5 ago"},
		"no clock":          {"25:00", "12:60", "13pm", "2026-03-02 24:00"},
		"the calendar":      {"2026-02-30", "2026-13-01 10:00"},
		"stand for several": {"2026-03-02 02:00 PST", "14:05 IST"},
		"knows no zone":     {"14:05 Europe/Atlantis"},
		"has the offset":    {"14:05 +25:00"},
		"could be a range":  {"02:00-04:00"},
		"went forward":      {"2026-03-29 02:30"},
		"+02:00 for the first or +01:00 for the second": {"2026-10-25 02:30"},
		"146 years": {"9999999999999999999999d", "100000d", "50000d50000d"},
		"months":    {"1M", "2 months ago", "1y"},
	} {
		for _, text := range texts {
			_, err := timetext.Parse(text, now)
			if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), timetext.Forms) {
				t.Errorf("%q gave %v, not %q", text, err, cause)
			}
		}
	}
}

func TestATimeOfDayCrossesAChangeOfTheClocks(t *testing.T) {
	clock := must(timetext.Parse("02:30", now)).Clock
	for _, c := range [][3]string{
		{"2026-03-29T10:00:00Z", "2026-03-28T01:30:00Z", "2026-03-30T00:30:00Z"},
		{"2026-10-25T01:00:00Z", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"},
		{"2026-10-25T10:00:00Z", "2026-10-25T01:30:00Z", "2026-10-26T01:30:00Z"},
	} {
		limit := must(time.Parse(time.RFC3339, c[0]))
		got := [3]string{c[0], clock.Latest(limit).UTC().Format(time.RFC3339), clock.Next(limit).UTC().Format(time.RFC3339)}
		if got != c {
			t.Errorf("got %v, not %v", got, c)
		}
	}
}

func TestLengths(t *testing.T) {
	for text, hours := range map[string]float64{
		"0": 0, "30min": 0.5, "2h15m": 2.25, "3d04h": 76, "45m0s": 0.75, "1w": 168, "1d12h": 36, "1d 12h": 36, "2.5d": 60,
		"2 Hours": 2, "1 day, 2 hours": 26, "a week": 168, "+.5h": 0.5, `"2h"`: 2,
	} {
		if got, err := timetext.ParseSpan(text); err != nil || got.Hours() != hours {
			t.Errorf("%q is %s (%v)", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "-2h", "--2h", "2h ago", "h", "1M", "14:05", "1e3s", "300y"} {
		if got, err := timetext.ParseSpan(text); err == nil {
			t.Errorf("%q is %s", text, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(-1<<62, 1<<62).Draw(t, "span"))
		if got, err := timetext.ParseShift(want.String()); err != nil || got != want {
			t.Fatalf("%s is %s (%v)", want, got, err)
		}
	})
}

func TestAPrintedTimeIsTheSameInstantInAnotherZone(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	var zones []*time.Location
	for _, name := range strings.Fields(`UTC Europe/London Europe/Berlin America/Chicago Asia/Shanghai Asia/Kathmandu
		America/St_Johns Australia/Lord_Howe Pacific/Kiritimati Africa/Monrovia`) {
		zones = append(zones, must(time.LoadLocation(name)))
	}
	rapid.Check(t, func(t *rapid.T) {
		time.Local = rapid.SampledFrom(zones).Draw(t, "writer")
		want := time.Unix(rapid.Int64Range(0, 1<<32).Draw(t, "seconds"), 0)
		if _, change := want.ZoneBounds(); !change.IsZero() && rapid.Bool().Draw(t, "near a change of the clocks") {
			want = change.Add(time.Duration(rapid.IntRange(-3600, 3600).Draw(t, "by")) * time.Second)
		}
		texts := []string{timetext.Format(want), want.UTC().Format(time.RFC3339Nano)}
		time.Local = rapid.SampledFrom(zones).Draw(t, "reader")
		for _, text := range texts {
			if got, err := timetext.Parse(text, now.Local()); err != nil || !got.Wall.Equal(want) {
				t.Fatalf("%q is %s (%v)", text, got.Wall, err)
			}
		}
	})
}
