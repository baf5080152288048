package timetext

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode"
)

const (
	day = 24 * time.Hour
	// longestSpan is 146 years, which leaves room to add two spans.
	longestSpan = 1 << 62
	// longestText bounds the work on a file that was pasted by mistake.
	longestText = 200
)

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": 7 * day, "wk": 7 * day, "wks": 7 * day, "week": 7 * day, "weeks": 7 * day,
}

var (
	termPattern     = regexp.MustCompile(`^(?i)(\d+\.?\d*|\.\d+|an? ) ?(\pL+)(?:,? and |, ?| )?`)
	calendarPattern = regexp.MustCompile(`^(M|(?i:mo|mos|months?|y|yrs?|years?))$`)
	numberPattern   = regexp.MustCompile(`^(\d+)(?:\.(\d+))?$`)
)

// errNoForm is for a text that resembles no form, of which nothing more can be said than what the forms are.
var errNoForm = errors.New("no known form")

// ParseSpan reads a length of time such as "90s", "30min", "1.5h", "1d12h", "1w" or "2 hours". A day is 24 hours.
func ParseSpan(text string) (time.Duration, error) {
	span, err := ParseShift(text)
	if span < 0 {
		return 0, spanError(text, errors.New("it is negative"))
	}
	return span, err
}

// ParseShift is [ParseSpan] for a length that may be negative.
func ParseShift(text string) (time.Duration, error) {
	rest, negative := strings.CutPrefix(tidy(text), "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	span, err := readSpan(rest)
	switch {
	case err != nil:
		return 0, spanError(text, err)
	case negative:
		return -span, nil
	}
	return span, nil
}

func spanError(text string, cause error) error {
	return refusal(text, "a length of time", cause, "90s, 30min, 2h, 1d12h or 1w")
}

func refusal(text, wanted string, cause error, forms string) error {
	if errors.Is(cause, errNoForm) {
		return fmt.Errorf("%.60q is not %s: write %s", text, wanted, forms)
	}
	return fmt.Errorf("%.60q is not %s: %w. Write %s", text, wanted, cause, forms)
}

func readSpan(text string) (time.Duration, error) {
	switch {
	case text == "0":
		return 0, nil
	case text == "" || len(text) > longestText:
		return 0, errNoForm
	case numberPattern.MatchString(text):
		return 0, errors.New("the number has no unit")
	}
	// Fractions keep every nanosecond, and cannot overflow.
	total := new(big.Rat)
	for text != "" {
		term := termPattern.FindStringSubmatch(text)
		if term == nil {
			return 0, errNoForm
		}
		if calendarPattern.MatchString(term[2]) {
			return 0, errors.New("months and years differ in length, so count in days (d) or minutes (m)")
		}
		unit, known := units[strings.ToLower(term[2])]
		if !known {
			return 0, errNoForm
		}
		count, isNumber := new(big.Rat).SetString(term[1])
		if !isNumber {
			count = big.NewRat(1, 1) // "an hour"
		}
		total.Add(total, count.Mul(count, big.NewRat(int64(unit), 1)))
		text = text[len(term[0]):]
	}
	if total.Cmp(big.NewRat(longestSpan, 1)) > 0 {
		return 0, errors.New("it is more than 146 years")
	}
	return time.Duration(new(big.Int).Quo(total.Num(), total.Denom()).Int64()), nil
}

// tidy undoes what chats and documents do to a pasted text, and drops the punctuation around it.
func tidy(text string) string {
	text = strings.Map(func(c rune) rune {
		switch {
		case unicode.Is(unicode.Cf, c):
			return -1
		case unicode.Is(unicode.Pd, c) || c == '−':
			return '-'
		}
		return c
	}, text)
	const quotes = " \"'`“”„‘’«»"
	text = strings.Join(strings.Fields(text), " ")
	return strings.TrimRight(strings.TrimLeft(text, quotes), quotes+",.;")
}
