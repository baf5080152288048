package python

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/events"
)

// A response is the class and the cure of the errors whose "code: message" matches a pattern.
type response struct {
	class   events.ProblemClass
	pattern string
	fix     string
}

// otherResponses go by the words that most systems use, and so come last.
var otherResponses = []response{
	{events.ProblemThrottled, `(?i)NotSafeToScale|throttl|rate.?limit|too.?many.?requests`, ""},
	{events.ProblemQuota, `(?i)quota|limit.?exceeded|(QOS|Assoc)(Max|Grp)\w+Limit`,
		"ask for a higher quota, or lower the type's max_workers"},
	{events.ProblemCapacity, `(?i)capacity|(no|out.?of).?stock|stock.?out|sold.?out|insufficient.?resources`, ""},
	{events.ProblemDenied, `(?i)unauthori[sz]ed|unauthenticated|not.?authori[sz]ed|forbidden` +
		`|(access|permission).?denied|Credential\w*Error|AuthenticationError|RefreshError` +
		`|invalid.?(api.?key|access.?key|token|credential)`, fixCredentials},
	{events.ProblemConfig, `^ReadOnlyProvider`, "use `tidelog run --observe` for a cluster that something else sizes"},
}

const fixCredentials = "renew the credentials that the provider uses on the head, or give them the missing permission"

type compiledResponse struct {
	response
	*regexp.Regexp
}

// A subclass of Ray's provider for a cloud has the type external, so every table applies to every provider.
var responses = sync.OnceValue(func() (compiled []compiledResponse) {
	for _, each := range slices.Concat(gcpResponses, azureResponses, otherResponses) {
		compiled = append(compiled, compiledResponse{each, regexp.MustCompile("(?s)" + each.pattern)})
	}
	return compiled
})

// classify gives an error its class. The result is a copy, which the caller may change.
func classify(err error) *events.Problem {
	if known, ok := errors.AsType[*events.Problem](err); ok {
		return new(*known)
	}
	raised, ok := errors.AsType[*failure](err)
	if !ok {
		problem := &events.Problem{Class: events.ProblemUnknown, Message: err.Error()}
		if _, lost := errors.AsType[*lostError](err); lost {
			problem.Code, problem.Fix = "ProviderLost", seeOutput
		}
		return problem
	}
	problem := &events.Problem{Code: raised.Code, Message: raised.Message}
	problem.Class, problem.Fix = respond(raised)
	return problem
}

func respond(raised *failure) (class events.ProblemClass, fix string) {
	if raised.Unanswered {
		return events.ProblemUnknown, ""
	}
	if class, fix, known := aws.Response(raised.Code); known {
		return class, fix
	}
	for _, each := range responses() {
		if each.MatchString(raised.Error()) {
			return each.class, each.fix
		}
	}
	switch raised.Status {
	case http.StatusTooManyRequests:
		return events.ProblemThrottled, ""
	case http.StatusUnauthorized, http.StatusForbidden:
		return events.ProblemDenied, fixCredentials
	case http.StatusBadRequest, http.StatusNotFound, http.StatusPreconditionFailed, http.StatusUnprocessableEntity:
		return events.ProblemConfig, "correct the type's node_config"
	}
	return events.ProblemUnknown, ""
}

// isCutOff reports whether a call got no real answer, so that it may have taken effect and is worth repeating.
func isCutOff(err error) bool {
	raised, ok := errors.AsType[*failure](err)
	if !ok {
		return true
	}
	return raised.Unanswered ||
		raised.Status >= http.StatusInternalServerError && classify(err).Class == events.ProblemUnknown
}
