package timetext

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Forms has an example of each way to write a time.
const Forms = `"2026-03-01 14:05", with UTC or +02:00 if it is not local; 14:05; now, today or "yesterday 22:00"; ` +
	`2h or "2 hours ago"; epoch seconds; or @4711`

// Time is a time as it was written. Exactly one field is set.
type Time struct {
	// Seq is a place in a log.
	Seq events.Seq
	// Wall is an instant.
	Wall time.Time
	// Day is the start of a day that was named without a time.
	Day time.Time
	// Ago counts back from the moment of asking. It is negative for a time to come.
	Ago *time.Duration
	// Clock is a time of day that was given without its day.
	Clock *Clock
}

// At returns the instant that is meant by someone who asks at now: for a time of day, the latest.
// It is the zero time for a place in a log.
func (t Time) At(now time.Time) time.Time {
	switch {
	case t.Ago != nil:
		return now.Add(-*t.Ago)
	case t.Clock != nil:
		return t.Clock.Latest(now)
	case !t.Day.IsZero():
		return t.Day
	}
	return t.Wall
}

// Parse reads a time in any of the [Forms]. A text with no zone is in that of now, which also says what today is.
func Parse(text string, now time.Time) (Time, error) {
	parsed, err := readTime(tidy(text), now)
	if err != nil {
		return Time{}, refusal(text, "a time", err, Forms)
	}
	return parsed, nil
}

var (
	// A deadline is printed as "in 9m (2026-03-02 02:15:00 UTC)", of which only the second part stays true.
	bracketPattern = regexp.MustCompile(`^(?:in [\w.]+ )?\((.+)\)$`)
	datePattern    = regexp.MustCompile(`^(?i)([1-9]\d{3}-\d\d-\d\d|today|yesterday)(?:(?:T|,? at |,? )(.+))?$`)
	// Directories that tidelog sets aside are named with a time that has no colons.
	compactPattern = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d)`)
)

func readTime(text string, now time.Time) (Time, error) {
	text = compactPattern.ReplaceAllString(bracketPattern.ReplaceAllString(text, "$1"), "$1:$2:$3")
	date, epoch := datePattern.FindStringSubmatch(text), numberPattern.FindStringSubmatch(text)
	switch {
	case len(text) > longestText:
		return Time{}, errNoForm
	case strings.EqualFold(text, "now") || text == "0":
		return Time{Ago: new(time.Duration)}, nil
	case strings.HasPrefix(text, "@"):
		seq, err := strconv.ParseUint(text[1:], 10, 64)
		if err != nil || seq == 0 {
			return Time{}, errors.New("a log's records are numbered from @1")
		}
		return Time{Seq: events.Seq(seq)}, nil
	case epoch != nil:
		return readEpoch(epoch[1], epoch[2])
	case date != nil:
		return readDated(strings.ToLower(date[1]), date[2], now)
	}
	clock, err := readClock(text, now)
	switch {
	case errors.Is(err, errNoForm):
		return readRelative(text)
	case err == nil && rangePattern.MatchString(text):
		return Time{}, errors.New("it could be a range, so give each end by itself, or put a space before the zone")
	}
	return Time{Clock: &clock}, err
}

var rangePattern = regexp.MustCompile(`^[\d:]+-[\d:]+$`)

// readEpoch tells the unit from the number of digits, which holds from 2001 to 2286.
func readEpoch(whole, fraction string) (Time, error) {
	const secondDigits, nanoDigits = 10, 19
	if len(whole) < secondDigits || len(whole) > nanoDigits || (len(whole)-secondDigits)%3 != 0 || whole[0] == '0' {
		return Time{}, errors.New("the number has no unit and no @, and epoch seconds have 10 digits, milliseconds 13")
	}
	digits := whole + fraction + strings.Repeat("0", nanoDigits)
	seconds, nanos := number(digits[:secondDigits]), number(digits[secondDigits:nanoDigits])
	return Time{Wall: time.Unix(int64(seconds), int64(nanos))}, nil
}

// number reads a few digits that a pattern has matched. None at all are 0.
func number(digits string) int {
	value, _ := strconv.Atoi(digits)
	return value
}

func readRelative(text string) (Time, error) {
	sign, lower := time.Duration(1), strings.ToLower(text)
	switch {
	case strings.HasSuffix(lower, " ago"):
		text = text[:len(text)-len(" ago")]
	case strings.HasPrefix(lower, "in "):
		sign, text = -1, text[len("in "):]
	default:
		text = strings.TrimPrefix(strings.TrimPrefix(text, "now-"), "-")
	}
	span, err := readSpan(text)
	return Time{Ago: new(sign * span)}, err
}

// readDated reads a day and what follows it: a time of day, a zone, both or nothing.
func readDated(name, rest string, now time.Time) (Time, error) {
	date, err := time.Parse(time.DateOnly, name)
	near := date.In(now.Location())
	relative := name == "today" || name == "yesterday"
	switch {
	case relative:
		near = now
	case err != nil:
		return Time{}, fmt.Errorf("the calendar has no %s, as year, month and day", name)
	}
	clock, err := readClock(rest, near)
	wholeDay := errors.Is(err, errNoForm)
	if wholeDay {
		clock.zone, err = readZone(rest, near)
	}
	if err != nil {
		return Time{}, err
	}
	if relative {
		date = dateOf(now.In(clock.zone))
	}
	if name == "yesterday" {
		date = date.Add(-day)
	}
	if wholeDay {
		return Time{Day: startOf(date, clock.zone)}, nil
	}
	switch found := clock.on(date); len(found) {
	case 0:
		return Time{}, errors.New("the clocks went forward over that time, so it needs an offset")
	case 1:
		return Time{Wall: found[0]}, nil
	default:
		return Time{}, fmt.Errorf("the clocks went back, so it came twice: add %s for the first or %s for the second",
			Zone(found[0]), Zone(found[1]))
	}
}
