package gcptest

import (
	"cmp"
	"net/http"
	"slices"
	"sync/atomic"
)

// Method is a kind of request.
type Method string

// The methods have the names that Google's references give them.
const (
	InsertVM         Method = "instances.insert"
	ListVMs          Method = "instances.list"
	GetVM            Method = "instances.get"
	LabelVM          Method = "instances.setLabels"
	DeleteVM         Method = "instances.delete"
	StopVM           Method = "instances.stop"
	StartVM          Method = "instances.start"
	ResumeVM         Method = "instances.resume"
	PollVM           Method = "zoneOperations.get"
	ListVMOperations Method = "zoneOperations.list"
	CreateTPU        Method = "nodes.create"
	ListTPUs         Method = "nodes.list"
	GetTPU           Method = "nodes.get"
	LabelTPU         Method = "nodes.patch"
	DeleteTPU        Method = "nodes.delete"
	StartTPU         Method = "nodes.start"
	PollTPU          Method = "operations.get"
	GetQueued        Method = "queuedResources.get"
	DeleteQueued     Method = "queuedResources.delete"
)

// Fault is what goes wrong with a request. With the zero value, nothing does.
type Fault struct {
	Status int
	// Code is Compute Engine's reason or code, or the name of a gRPC status for a TPU.
	Code, Message string
	// Details are those of a gRPC status.
	Details []map[string]any
	// Later accepts the request, and puts the error in its operation. A new node is listed until then.
	Later bool
	// Until keeps the operation running until it is closed.
	Until <-chan struct{}
}

// These are worded as the APIs word them.
var (
	SoldOut = Fault{
		Status: http.StatusServiceUnavailable, Code: "ZONE_RESOURCE_POOL_EXHAUSTED", Later: true,
		Message: "The zone '" + Zone + "' does not have enough resources available to fulfill the request.",
	}
	OverQuota = Fault{
		Status: http.StatusForbidden, Code: "QUOTA_EXCEEDED", Later: true,
		Message: "Quota 'CPUS' exceeded.  Limit: 24.0 in region us-central2.",
	}
	Throttled = Fault{
		Status: http.StatusForbidden, Code: "rateLimitExceeded",
		Message: "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute per region'.",
	}
	Forbidden = Fault{Status: http.StatusForbidden, Code: "forbidden", Message: "Required permission is missing"}
	Broken    = Fault{Status: http.StatusServiceUnavailable, Code: "backendError", Message: "Internal error."}

	TPUSoldOut = Fault{
		Status: http.StatusTooManyRequests, Code: "RESOURCE_EXHAUSTED", Later: true,
		Message: `There is no more capacity in the zone "` + Zone + `"; you can try in another zone [EID: 0x1bc8f9d7]`,
	}
	TPUThrottled = Fault{
		Status: http.StatusTooManyRequests, Code: "RESOURCE_EXHAUSTED",
		Message: "Quota exceeded for quota metric 'Requests' and limit 'Requests per minute'.",
		Details: []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "RATE_LIMIT_EXCEEDED"}},
	}
	tpuOverQuota = Fault{
		Status: http.StatusTooManyRequests, Code: "RESOURCE_EXHAUSTED",
		Message: "Quota limit 'TPUV4PerProjectPerZoneForTPUAPI' has been exceeded.",
		Details: []object{{
			"@type":      "type.googleapis.com/google.rpc.QuotaFailure",
			"violations": []object{{"subject": "project:1", "description": "TPU v4 cores exhausted in the zone"}},
		}},
	}
)

// grpcCodes are in the order of their numbers.
var grpcCodes = []string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
	"INTERNAL", "UNAVAILABLE",
}

// grpcNames translates the reasons of the errors that both APIs have.
var grpcNames = map[string]string{
	"invalid": "INVALID_ARGUMENT", "notFound": "NOT_FOUND", "alreadyExists": "ALREADY_EXISTS",
	"forbidden": "PERMISSION_DENIED", "backendError": "UNAVAILABLE", "authError": "UNAUTHENTICATED",
}

// Inject has a function choose each request's fault, in place of any earlier one. It may use the project. Nil ends it.
func (p *Project) Inject(choose func(Call) Fault) {
	defer p.lock()()
	p.inject = choose
}

// Fail gives the fault to the next requests of one kind, or to all of them if times is negative. It replaces Inject's.
func (p *Project) Fail(method Method, times int, fault Fault) {
	var seen atomic.Int64
	p.Inject(func(call Call) Fault {
		if call.Method == method && (times < 0 || seen.Add(1) <= int64(times)) {
			return fault
		}
		return Fault{}
	})
}

func notFound(name string) Fault {
	return Fault{Status: http.StatusNotFound, Code: "notFound", Message: "The resource '" + name + "' was not found"}
}

func invalid(message string) Fault {
	return Fault{Status: http.StatusBadRequest, Code: "invalid", Message: message}
}

func (f Fault) grpcName() string { return cmp.Or(grpcNames[f.Code], f.Code) }

func (f Fault) details() []object { return append([]object{}, f.Details...) }

func (f Fault) response(tpu bool) object {
	body := object{"code": f.Status, "message": f.Message}
	if tpu {
		body["status"], body["details"] = f.grpcName(), f.details()
	} else {
		body["errors"] = []object{{"reason": f.Code, "domain": "global", "message": f.Message}}
	}
	return object{"error": body}
}

func (f Fault) ofOperation(tpu bool) object {
	if tpu {
		return object{"code": slices.Index(grpcCodes, f.grpcName()), "message": f.Message, "details": f.details()}
	}
	return object{"errors": []object{{"code": f.Code, "message": f.Message}}}
}
