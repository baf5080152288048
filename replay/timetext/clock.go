package timetext

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Clock is a time of day in a zone.
type Clock struct {
	// shown is how far the clock's hands are past midnight.
	shown time.Duration
	zone  *time.Location
}

// Latest returns the last instant up to a limit at which the clock showed this time.
func (c Clock) Latest(limit time.Time) time.Time {
	for date := dateOf(limit.In(c.zone)); ; date = date.Add(-day) {
		for _, instant := range slices.Backward(c.on(date)) {
			if !instant.After(limit) {
				return instant
			}
		}
	}
}

// Next returns the first instant from a limit on at which the clock shows this time.
func (c Clock) Next(limit time.Time) time.Time {
	for date := dateOf(limit.In(c.zone)); ; date = date.Add(day) {
		for _, instant := range c.on(date) {
			if !instant.Before(limit) {
				return instant
			}
		}
	}
}

// SameDay reports whether two instants have the same date in the clock's zone.
func (c Clock) SameDay(a, b time.Time) bool { return dateOf(a.In(c.zone)).Equal(dateOf(b.In(c.zone))) }

// on returns the instants of a date that have this time, in order. Where the clocks change there may be none or
// two, and time.Date would pick one in silence.
func (c Clock) on(date time.Time) []time.Time {
	var found []time.Time
	asUTC := date.Add(c.shown)
	for _, probe := range []time.Duration{-day, day} {
		_, offset := asUTC.Add(probe).In(c.zone).Zone()
		instant := asUTC.Add(-time.Duration(offset) * time.Second).In(c.zone)
		_, actual := instant.Zone()
		if actual == offset && !slices.ContainsFunc(found, instant.Equal) {
			found = append(found, instant)
		}
	}
	return found
}

// dateOf gives a time's date as midnight in UTC, where every day has 24 hours.
func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// startOf returns a date's first instant. In some zones the clocks jump at midnight.
func startOf(date time.Time, zone *time.Location) time.Time {
	midnights := Clock{zone: zone}.on(date)
	if len(midnights) > 0 {
		return midnights[0]
	}
	_, jump := date.Add(-day).In(zone).ZoneBounds()
	return jump
}

var clockPattern = regexp.MustCompile(`^(?i)(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?(?: ?([ap]m)\b)? ?(.*)$`)

// readClock reads a time of day and its zone, which by default is that of near.
func readClock(text string, near time.Time) (Clock, error) {
	match := clockPattern.FindStringSubmatch(text)
	if match == nil || (match[2] == "" && match[5] == "") {
		return Clock{}, errNoForm
	}
	hour, minute, second, half := number(match[1]), number(match[2]), number(match[3]), strings.ToLower(match[5])
	if hour > 23 || minute > 59 || second > 59 || (half != "" && (hour == 0 || hour > 12)) {
		return Clock{}, errors.New("no clock shows that")
	}
	switch half {
	case "am":
		hour %= 12
	case "pm":
		hour = hour%12 + 12
	}
	nanos := number((match[4] + "000000000")[:9])
	zone, err := readZone(match[6], near)
	return Clock{shown: time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos), zone: zone}, err
}

var (
	// Go prints an abbreviation after the offset, which adds nothing to it.
	offsetPattern = regexp.MustCompile(
		`^(?i:UTC|GMT)?([+-])(?:(\d\d?)(?::(\d\d)(?::(\d\d))?)?|(\d\d)(\d\d)(?: [A-Z]{3,5}| [+-]\d+)?)$`)
	placePattern        = regexp.MustCompile(`^[A-Za-z]+(/[\w+-]+)+$`)
	abbreviationPattern = regexp.MustCompile(`^[A-Z]{2,5}$`)
)

func readZone(text string, near time.Time) (*time.Location, error) {
	offset := offsetPattern.FindStringSubmatch(text)
	switch {
	case text == "":
		return near.Location(), nil
	case slices.Contains([]string{"Z", "UTC", "GMT"}, strings.ToUpper(text)):
		return time.UTC, nil
	case offset != nil:
		hours, minutes, seconds := number(offset[2]+offset[5]), number(offset[3]+offset[6]), number(offset[4])
		if hours > 15 || minutes > 59 || seconds > 59 {
			return nil, fmt.Errorf("no zone has the offset %s", text)
		}
		return time.FixedZone("", number(offset[1]+"1")*(hours*3600+minutes*60+seconds)), nil
	case placePattern.MatchString(text):
		zone, err := time.LoadLocation(text)
		if err != nil {
			return nil, fmt.Errorf("this machine knows no zone %s, so give its offset", text)
		}
		return zone, nil
	case abbreviationPattern.MatchString(text):
		return localAbbreviation(text, near)
	}
	return nil, errNoForm
}

// localAbbreviation takes only those of the local zone, in summer or winter. time.Parse reads all others as UTC.
func localAbbreviation(text string, near time.Time) (*time.Location, error) {
	for _, months := range []int{0, -3, 3, -6, 6} {
		name, offset := near.AddDate(0, months, 0).Zone()
		if name == text {
			return time.FixedZone(name, offset), nil
		}
	}
	return nil, fmt.Errorf("%s is not this machine's zone, and an abbreviation can stand for several, "+
		"so give an offset or a name such as Europe/Berlin", text)
}
