package kube

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidelog/tidelog/events"
)

// failure prints as its problem, which is safe to log, and still matches apierrors.IsNotFound and the like.
type failure struct {
	problem *events.Problem
	cause   error
}

func (f *failure) Error() string   { return f.problem.Error() }
func (f *failure) Unwrap() []error { return []error{f.problem, f.cause} }

func classify(err error) error {
	problem := unanswered(err)
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		problem = answered(int(answer.ErrStatus.Code), string(answer.ErrStatus.Reason), answer.ErrStatus.Message)
	}
	return &failure{problem: &problem, cause: err}
}

// unanswered leaves out the URL and the local port, so that one outage reads the same on each call.
func unanswered(err error) events.Problem {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if socket, ok := errors.AsType[*net.OpError](err); ok {
		err = socket.Err
	}
	message := "the API server did not answer: " + err.Error()
	if errors.Is(err, context.DeadlineExceeded) {
		message = "the API server did not answer in time"
	}
	return events.Problem{Class: events.ProblemUnknown, Code: "Unreachable", Message: message}
}

func answered(status int, reason, message string) events.Problem {
	code := cmp.Or(reason, http.StatusText(status))
	problem := events.Problem{Class: events.ProblemUnknown, Code: code, Message: clip(message)}
	switch status {
	case http.StatusTooManyRequests:
		problem.Class = events.ProblemThrottled
	case http.StatusUnauthorized:
		problem.Class = events.ProblemDenied
		problem.Message = "the API server refused the token"
		problem.Fix = "check that the pod's service account still exists and that its token is mounted"
	case http.StatusNotFound:
		problem.Class = events.ProblemConfig
	case http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		problem = Refusal(message)
	case http.StatusBadRequest:
		problem = Refusal(message)
		if problem.Code != webhookDenied {
			// The decoder's complaint may quote the object.
			problem = events.Problem{
				Class: events.ProblemConfig, Code: "BadRequest",
				Message: "the API server cannot read the object", Fix: dryRun,
			}
		}
	}
	return problem
}

const (
	webhookDenied = "AdmissionDenied"
	dryRun        = "`kubectl create --dry-run=server` with the pod's template shows the whole answer"
)

var (
	forbidden = regexp.MustCompile(`(?s)^.*? is forbidden: `)
	webhook   = regexp.MustCompile(`admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '[^']*'`)
	quoted    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	badField  = regexp.MustCompile(`(?:spec|metadata)[^\s:,]*: ` +
		`(?:Invalid value|Required value|Unsupported value|Duplicate value|Not found|Forbidden|Too long|Too many)`)
)

// Refusal classifies the API server's reason for not admitting an object, which the KubeRay operator
// passes on as mere text. Answers that may quote the pod's template are cut down to the fields' names.
func Refusal(message string) events.Problem {
	// The pod's name differs on each attempt.
	cause := forbidden.ReplaceAllString(message, "")
	switch {
	case webhook.MatchString(message):
		return events.Problem{
			Class: events.ProblemConfig, Code: webhookDenied, Message: webhook.FindString(message), Fix: dryRun,
		}
	case strings.Contains(message, " is invalid: "):
		fields := slices.Compact(badField.FindAllString(quoted.ReplaceAllString(message, ""), 10))
		return events.Problem{
			Class: events.ProblemConfig, Code: "Invalid", Message: clip(strings.Join(fields, "; ")), Fix: dryRun,
		}
	case strings.HasPrefix(cause, "exceeded quota"), strings.HasPrefix(cause, "status unknown for quota"):
		return events.Problem{
			Class: events.ProblemQuota, Code: "ExceededQuota", Message: clip(cause),
			Fix: "raise the namespace's ResourceQuota, or free some of it",
		}
	case strings.HasPrefix(cause, "User "):
		return events.Problem{
			Class: events.ProblemDenied, Code: "Forbidden", Message: clip(cause),
			Fix: "add that verb to the service account's role",
		}
	}
	return events.Problem{Class: events.ProblemConfig, Code: "Refused", Message: clip(cause)}
}

// Unsettled gives an error the unknown class, so that the launch is repeated. A refused call does not tell whether an
// earlier call of the same launch made pods.
func Unsettled(err error) error {
	problem, ok := errors.AsType[*events.Problem](err)
	if !ok {
		return err
	}
	open := *problem
	open.Class = events.ProblemUnknown
	return &failure{problem: &open, cause: err}
}

// clip bounds another system's text, which is logged once for each pod.
func clip(text string) string {
	const limit = 600
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
