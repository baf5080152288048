package advice

import (
	"fmt"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// RayVersion names a head's version, and says so if tidelog has not been tested with it.
func RayVersion(version events.RayVersion) string {
	switch {
	case version == "":
		return "the head does not tell its version of Ray"
	case version.Untested():
		return fmt.Sprintf("the head runs Ray %s; tidelog is tested with %s to %s",
			version, events.OldestTestedRay, events.NewestTestedRay)
	default:
		return fmt.Sprintf("the head runs Ray %s", version)
	}
}

// FailingCalls gives each call with its error.
func FailingCalls(calls []events.FailingCall) string {
	texts := make([]string, len(calls))
	for i, call := range calls {
		texts[i] = call.Error
		if !strings.HasPrefix(call.Error, call.Call) {
			texts[i] = call.Call + ": " + call.Error
		}
	}
	return strings.Join(texts, "; ")
}

// CannotResize says why no node of the cluster can be closed, or gives "" if nothing is known against it.
func CannotResize(state *aggregate.State) string {
	cluster := state.Cluster()
	switch {
	case cluster.RayVersion.Before(events.FirstResizingRay):
		const format = "Ray %s cannot resize a node, which takes %s or later"
		return fmt.Sprintf(format, cluster.RayVersion, events.FirstResizingRay)
	case cluster.CannotResize != "":
		return "a try to close a node was refused: " + cluster.CannotResize
	}
	return ""
}
