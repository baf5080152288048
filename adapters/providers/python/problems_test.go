package python

import (
	"testing"

	"github.com/tidelog/tidelog/events"
)

func TestErrorsAreClassed(t *testing.T) {
	for class, failures := range map[events.ProblemClass][]failure{
		events.ProblemCapacity: {
			{Code: "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"}, {Code: "IP_SPACE_EXHAUSTED"}, {Code: "insufficientCapacity"},
			{Code: "UNSUPPORTED_OPERATION"}, {Code: "RESOURCE_EXHAUSTED", Message: "There is no more capacity"},
			{Code: "Exception", Message: "{'errors': [{'code': 'ZONE_RESOURCE_POOL_EXHAUSTED'}]}"},
			{Code: "ZonalAllocationFailed"}, {Code: "OverconstrainedZonalAllocationRequest"}, {Code: "SkuNotAvailable", Status: 409},
			{Code: "SubnetIsFull"}, {Code: "InsufficientInstanceCapacity"}, {Code: "OperationDenied.NoStock", Status: 403},
			{Code: "ServiceError", Message: "Out of host capacity.", Status: 500},
		},
		events.ProblemQuota: {
			{Code: "QUOTA_EXCEEDED"}, {Code: "quotaExceeded", Status: 403}, {Code: "QuotaExceeded"}, {Code: "VcpuLimitExceeded"},
			{Code: "PublicIPCountLimitReached"}, {Code: "DeploymentQuotaExceeded"},
			{Code: "OperationNotAllowed", Message: "it would exceed the approved LowPriorityCores limit"},
			{Code: "CalledProcessError", Message: "sbatch: error: QOSMaxSubmitJobPerUserLimit"},
		},
		events.ProblemThrottled: {
			{Code: "rateLimitExceeded", Message: "Quota exceeded for quota metric 'Queries'", Status: 403},
			{Code: "RESOURCE_OPERATION_RATE_EXCEEDED"}, {Code: "RESOURCE_NOT_READY"}, {Code: "conditionNotMet", Message: "Labels fingerprint either invalid", Status: 412}, {Status: 429},
			{Code: "AnotherOperationInProgress"}, {Code: "NicReservedForAnotherVm"}, {Code: "NotSafeToScale"},
		},
		events.ProblemDenied: {
			{Code: "PERMISSIONS_ERROR"}, {Code: "accessNotConfigured"}, {Code: "forbidden"}, {Status: 401},
			{Code: "LinkedAuthorizationFailed"}, {Code: "RequestDisallowedByPolicy"}, {Code: "DefaultCredentialsError"},
			{Code: "PermissionError", Message: "[Errno 13] Permission denied"},
		},
		events.ProblemConfig: {
			{Code: "invalid", Status: 400}, {Code: "notFound", Status: 404}, {Code: "CONDITION_NOT_MET"},
			{Code: "conditionNotMet", Message: "Constraint constraints/compute.vmExternalIpAccess violated", Status: 412},
			{Code: "InvalidParameter"}, {Code: "PlatformImageNotFound"}, {Code: "ResourceGroupNotFound"},
		},
		events.ProblemUnknown: {
			{Code: "OperationNotAllowed", Message: "the VM is being deleted"}, {Code: "backendError", Status: 503},
			{Code: "ReadTimeout", Message: "capacity.example: timed out", Unanswered: true}, {Code: "KeyError"},
		},
	} {
		for _, each := range failures {
			expect(t, "the class of "+each.Error(), classify(&each).Class, class)
		}
	}
}
