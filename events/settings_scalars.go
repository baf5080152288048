package events

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

func number(value string, least float64) (float64, error) {
	parsed, err := unboundedNumber(value, least)
	return min(parsed, Unlimited), err
}

func unboundedNumber(value string, least float64) (float64, error) {
	if strings.EqualFold(value, ".inf") {
		return math.Inf(1), nil
	}
	parsed, err := strconv.ParseFloat(value, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) && strings.ContainsAny(value, "0123456789"):
		return 0, fmt.Errorf("%.40q is not a number: write it without a unit or a comma", value)
	case err != nil || math.IsNaN(parsed):
		return 0, fmt.Errorf("%.40q is not a number", value)
	case parsed < least:
		return 0, fmt.Errorf("%.40s is too small: use %g or more", value, least)
	}
	return parsed, nil
}

func whole(field *int, least int) setter {
	return func(value string) error {
		parsed, err := number(value, float64(least))
		if err == nil && parsed != math.Trunc(parsed) {
			err = fmt.Errorf("%s is not a whole number", value)
		}
		if err == nil {
			*field = int(parsed)
		}
		return err
	}
}

func amount(field *Amount) setter {
	return func(value string) error {
		parsed, err := number(value, 0)
		if err == nil {
			*field = AmountOf(parsed)
		}
		return err
	}
}

// longestSpan stands for "never", and leaves room to add it to any log time.
const longestSpan = 50 * 365 * 24 * time.Hour

func span(field *time.Duration, unit, least time.Duration) setter {
	return func(value string) error {
		parsed, err := number(value, float64(least)/float64(unit))
		if err == nil {
			*field = time.Duration(min(parsed*float64(unit), float64(longestSpan))).Round(time.Millisecond)
		}
		return err
	}
}

func optionalSeconds(field **time.Duration, least time.Duration) setter {
	return func(value string) error {
		if IsUnset(value) {
			*field = nil
			return nil
		}
		parsed := new(time.Duration)
		err := span(parsed, time.Second, least)(value)
		if err == nil {
			*field = parsed
		}
		return err
	}
}

// secondsOrNever is for a setting that switches a feature on. An infinite time leaves it off.
func secondsOrNever(field **time.Duration) setter {
	return func(value string) error {
		err := optionalSeconds(field, time.Second)(value)
		if *field != nil && **field == longestSpan {
			*field = nil
		}
		return err
	}
}

func flag(field *bool) setter {
	return func(value string) error {
		switch strings.ToLower(value) {
		case "true", "t", "yes", "on", "1":
			*field = true
		case "false", "f", "no", "off", "0":
			*field = false
		default:
			return fmt.Errorf("%.40q is neither true nor false", value)
		}
		return nil
	}
}
