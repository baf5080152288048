package azuretest

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/google/uuid"
)

// Error is an error as ARM sends it.
type Error struct {
	// Status defaults to 400. RetryAfter is in seconds.
	Status     int `json:"-"`
	RetryAfter int `json:"-"`
	// TakesEffect has the call carried out all the same, as when a gateway loses the answer.
	TakesEffect bool    `json:"-"`
	Code        string  `json:"code"`
	Message     string  `json:"message"`
	Details     []Error `json:"details,omitempty"`
}

// Throttled is Compute's answer to too many calls.
func Throttled(seconds int) *Error {
	counters := `{"operationGroup":"UpdateVMResource","allowedRequestCount":12,"measuredRequestCount":13}`
	return &Error{
		Status: http.StatusTooManyRequests, RetryAfter: seconds, Code: "OperationNotAllowed",
		Message: "The server rejected the request because too many requests have been received for this subscription.",
		Details: []Error{{Code: "TooManyRequests", Message: counters}},
	}
}

// Preflight wraps a cause as ARM does when it turns a deployment down before anything is made.
func Preflight(code, message string) *Error {
	return &Error{
		Code:    "InvalidTemplateDeployment",
		Message: fmt.Sprintf("The template deployment is not valid. The tracking id is '%s'.", uuid.New()),
		Details: []Error{{Code: code, Message: message}},
	}
}

// deploymentFailed wraps the reply of a resource, which is JSON inside a message.
func deploymentFailed(status string, answer object) *Error {
	quoted, _ := json.MarshalIndent(answer, "", "  ")
	return &Error{
		Code: "DeploymentFailed", Message: "At least one resource deployment operation failed.",
		Details: []Error{{Code: status, Message: string(quoted)}},
	}
}

func allocationFailed() *Error {
	return &Error{
		Code: "ZonalAllocationFailed",
		Message: "Allocation failed. We do not have sufficient capacity for the requested VM size in this zone. " +
			"Correlation ID: " + uuid.NewString(),
	}
}

func notFound(name string) reply {
	return refusal(&Error{Status: http.StatusNotFound, Code: "ResourceNotFound", Message: name + " was not found."})
}
