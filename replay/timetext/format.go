// Package timetext prints and reads times and lengths of time. Flags and scenarios share it, and it reads all
// that tidelog prints.
package timetext

import "time"

// Format gives a time in the local zone, with its date and that zone, so it means the same on any machine.
func Format(t time.Time) string {
	t = t.Local()
	return t.Format(time.DateTime) + " " + Zone(t)
}

// Zone gives a time's zone as "UTC" or as an offset such as "+02:00". An abbreviation would not do:
// CST and IST each stand for three zones.
func Zone(t time.Time) string {
	_, offset := t.Zone()
	switch {
	case offset == 0:
		return "UTC"
	case offset%60 != 0:
		return t.Format("-07:00:00")
	}
	return t.Format("-07:00")
}
