package events

import (
	"fmt"
	"slices"
)

// RayVersion is a version as Ray names it, such as 2.54.0 or 3.0.0.dev0, or "" if it is not known.
type RayVersion string

// The oldest and the newest release of Ray that tidelog is tested with.
const (
	OldestTestedRay RayVersion = "2.37"
	NewestTestedRay RayVersion = "2.54"
)

// FirstResizingRay is the first release whose raylets are taken to be resizable.
const FirstResizingRay RayVersion = "2.50"

// Before compares the major and minor numbers. It is false if either version has none.
func (v RayVersion) Before(other RayVersion) bool {
	ours, theirs := v.release(), other.release()
	return ours != nil && theirs != nil && slices.Compare(ours, theirs) < 0
}

// Untested reports whether the version is known to lie outside the tested range.
func (v RayVersion) Untested() bool { return v.Before(OldestTestedRay) || NewestTestedRay.Before(v) }

func (v RayVersion) release() []int {
	var major, minor int
	if _, err := fmt.Sscanf(string(v), "%d.%d", &major, &minor); err != nil {
		return nil
	}
	return []int{major, minor}
}
