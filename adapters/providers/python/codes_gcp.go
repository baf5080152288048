package python

import "github.com/tidelog/tidelog/events"

// gcpResponses are in order: the message of a rate limit also speaks of a quota.
var gcpResponses = []response{
	{events.ProblemConfig, `CONDITION_NOT_MET|conditionNotMet.*[Cc]onstraint`,
		"change the type's node_config to meet the organisation's policy"},
	{events.ProblemThrottled, `rateLimitExceeded|RATE_LIMIT_EXCEEDED|RESOURCE_OPERATION_RATE_EXCEEDED` +
		`|Quota exceeded for quota metric|RESOURCE_NOT_READY|resourceNotReady|conditionNotMet.*ingerprint` +
		`|unable to queue the operation`, ""},
	{events.ProblemQuota, `QUOTA|quotaExceeded|QuotaFailure|^RESOURCE_EXHAUSTED: Quota limit`,
		"ask for a higher quota under IAM & Admin, Quotas, or lower the type's max_workers"},
	{events.ProblemCapacity, `IP_SPACE_EXHAUSTED`, "free addresses in the subnet, or enlarge it"},
	{events.ProblemCapacity, `RESOURCE_POOL_EXHAUSTED|insufficientCapacity|UNSUPPORTED_OPERATION|RESOURCE_EXHAUSTED` +
		`|^FAILED_PRECONDITION.*[Rr]eserv|^INVALID_ARGUMENT.*PREEMPTED|^INTERNAL:`, ""},
	{events.ProblemDenied, `PERMISSIONS_ERROR|PERMISSION_DENIED|accessNotConfigured|SERVICE_ACCOUNT_ACCESS_DENIED`,
		"enable the API, and give the head's service account the roles that `ray up` gives it"},
	{events.ProblemConfig, `^(invalid|notFound|INVALID_ARGUMENT)\b`, "correct the type's node_config"},
}
