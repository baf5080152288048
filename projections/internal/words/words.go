// Package words formats numbers, times and untrusted names for a terminal.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/tidelog/tidelog/replay/timetext"
)

// Safe writes out the characters that a terminal would obey or that would reorder a line.
func Safe(text string) string {
	unsafe := func(c rune) bool {
		return unicode.IsControl(c) ||
			unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || c == utf8.RuneError
	}
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, c := range text {
		if unsafe(c) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String()
}

// Span gives a length of time in at most two units, such as "41m" or "2h05m".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(0, d).Round(time.Second)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 10*time.Minute && d%time.Minute != 0:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

// Clock gives a local time with its date and zone.
func Clock(t time.Time) string { return timetext.Format(t) }

// Money gives dollars and cents, and more digits for an amount that would round to nothing.
func Money(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Price is Money with the further digits that hourly prices have, such as $0.096.
func Price(amount float64) string {
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("$%.4f", amount), "0"), "0")
}

// Bytes gives a size in binary units.
func Bytes(size int64) string {
	number, unit, _ := strings.Cut(humanize.IBytes(uint64(max(0, size))), " ")
	return strings.TrimSuffix(number, ".0") + " " + unit
}

// Count gives "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
