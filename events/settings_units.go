package events

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var numberWithUnit = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?) ?([a-z]+)$`)

var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour,
	"d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
}

// WithoutUnit says how to write a value such as "7d" or "500m" for a setting or a resource, as in
// "write 604800, in seconds". It gives "" if it cannot tell.
func WithoutUnit(key, value string) string {
	parts := numberWithUnit.FindStringSubmatch(value)
	if parts == nil {
		return ""
	}
	count, _ := strconv.ParseFloat(parts[1], 64) // the pattern lets only numbers through
	length, isTime := timeUnits[parts[2]]
	write := func(amount float64, unit string) string {
		return fmt.Sprintf("write %s, in %s", strconv.FormatFloat(amount, 'f', -1, 64), unit)
	}
	switch {
	case isTime && strings.HasSuffix(key, "_s"):
		return write(count*length.Seconds(), "seconds")
	case isTime && strings.HasSuffix(key, "_minutes"):
		return write(count*length.Seconds()/time.Minute.Seconds(), "minutes")
	case parts[2] == "m" && (key == CPU || key == GPU):
		return write(count/1000, key+"s")
	}
	return ""
}

// unitError returns an error that gives the number meant, where that is clear, and otherwise the one given.
func unitError(key, value string, err error) error {
	if cure := WithoutUnit(key, value); cure != "" {
		return fmt.Errorf("%.40q is not a number: %s", value, cure)
	}
	return err
}
