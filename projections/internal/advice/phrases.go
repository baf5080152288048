// Package advice has the sentences on causes and cures that explanations and findings share. Its commands can be pasted
// into a shell.
package advice

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// ForeignCure is what to do about a Ray that may not be the cluster's own.
const ForeignCure = "run tidelog on the cluster's head, with --ray-address naming its Ray. " +
	"If this is that Ray, start Ray on one worker by hand, or end the old workers with `tidelog remove NODE --force`"

// Command quotes a tidelog command about a node.
func Command(verb string, node *aggregate.Node, flags ...string) string {
	return "`" + words.Join(" ", "tidelog", verb, shellescape.Quote(node.Name()), strings.Join(flags, " ")) + "`"
}

// Problem gives an outside system's error, and its fix.
func Problem(problem events.Problem) string {
	if problem.Fix == "" {
		return problem.Error()
	}
	return WithCure(problem.Error(), problem.Fix)
}

// WithCure adds what to do about a cause, which may already end in a provider's own fix.
func WithCure(cause, cure string) string {
	lead := ". To fix: "
	if strings.Contains(cause, lead) {
		lead = ". If that does not help: "
	}
	return strings.TrimSuffix(cause, ".") + lead + cure
}

// By adds who did something, and why.
func By(what string, by events.Author) string {
	if by.User != "" {
		what += " by " + by.User
	}
	if by.Why != "" {
		what += fmt.Sprintf(" (%q)", by.Why)
	}
	return what
}

// Refusal says why an idle node was not drained.
func Refusal(message string, unchecked bool) string {
	if unchecked {
		return "its drivers or what it owns elsewhere cannot be looked up: " + message
	}
	return "Ray did not give it up: " + message
}

// Watching says why tidelog does not act.
func Watching(state *aggregate.State) string {
	if rival := state.Cluster().Rival; rival != "" {
		return "another autoscaler is in charge: " + Rival(state.Policy(), rival)
	}
	if doubt := state.Cluster().Foreign; doubt != "" {
		return "tidelog only watches, as this Ray may not be the cluster's own: " + doubt
	}
	return "tidelog only watches this cluster"
}

// Guess says what an observer assumes for want of a config, and is "" if it has one.
func Guess(policy *events.Policy) string {
	if !policy.ReadOnly || len(policy.Types) > 0 {
		return ""
	}
	return "with no config, tidelog takes node types from the nodes that it sees, " +
		"and assumes no min_workers and an idle timeout of " + words.Span(policy.IdleTimeout) +
		": give `tidelog run --observe` the cluster file, or --kuberay"
}

// Rival names the other autoscaler. In a log of format 1 the name ends in advice to switch it off, which is wrong under
// --observe.
func Rival(policy *events.Policy, rival string) string {
	if policy.ReadOnly {
		return strings.TrimSuffix(rival, " (start the head with --no-monitor)")
	}
	return rival
}

// Doubt says which view is stale, and why.
func Doubt(state *aggregate.State) string {
	var parts []string
	for _, name := range []events.View{events.ViewRay, events.ViewProvider} {
		view, who := state.Cluster().View(name), "Ray"
		if name == events.ViewProvider {
			who = "the provider"
		}
		switch {
		case state.Now().Time < state.FreshUntil(name):
		case !view.Failing.IsZero():
			parts = append(parts, fmt.Sprintf("%s has not answered for %s: %s",
				who, words.Span(state.Now().Since(view.Failing)), Problem(view.Problem)))
		default:
			parts = append(parts, who+" has not been read lately")
		}
	}
	return strings.Join(parts, "; ")
}

// PassedOver says which unavailable type a node was launched in place of, or gives "".
func PassedOver(node *aggregate.Node) string {
	if node.Instead == nil {
		return ""
	}
	why := "failing"
	switch class := node.Instead.Class; class {
	case events.ProblemCapacity, events.ProblemQuota:
		why = "refused for " + string(class)
	case events.ProblemDenied:
		why = "refused for want of a permission"
	}
	if node.Instead.Code != "" {
		why += " (" + node.Instead.Code + ")"
	}
	return fmt.Sprintf("it was launched because type %s was %s", node.Instead.Type, why)
}

// NameTheInstance is the cure for raylets that cannot be told apart by their address.
const NameTheInstance = "have each worker set RAY_CLOUD_INSTANCE_ID to its node's id before `ray start`"
