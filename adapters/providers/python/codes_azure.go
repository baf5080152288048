package python

import "github.com/tidelog/tidelog/events"

var azureResponses = []response{
	{events.ProblemThrottled, `RetryableErrorDueToAnotherOperation|AnotherOperationInProgress|NicReservedForAnotherVm` +
		`|PublicIPAddressCannotBeDeleted`, ""},
	{events.ProblemQuota, `DeploymentQuotaExceeded`, "delete old deployments from the resource group's history"},
	{events.ProblemQuota, `PublicIPCountLimitReached`,
		"ask for more public addresses in this region, or set provider.use_internal_ips"},
	{events.ProblemQuota, `QuotaExceeded|OperationNotAllowed.*(Cores quota|LowPriorityCores|Quota increase)`,
		"ask for a higher quota in this region, or lower the type's max_workers"},
	{events.ProblemCapacity, `SkuNotAvailable`, "if it lasts, choose a vmSize or a zone that the subscription is offered"},
	{events.ProblemCapacity, `SubnetIsFull`, "free addresses in the subnet, or enlarge it"},
	{events.ProblemCapacity, `AllocationFailed|Overconstrained(Zonal)?AllocationRequest`, ""},
	{events.ProblemDenied, `AuthorizationFailed`, "make the head's identity a Contributor on the resource group"},
	{events.ProblemDenied, `ReadOnlyDisabledSubscription|RequestDisallowedByPolicy`,
		"ask the subscription's owner to allow it"},
	{events.ProblemConfig, `\b(InvalidParameter|(Platform)?ImageNotFound|InvalidResourceReference|ResourceGroupNotFound)\b`,
		"correct the type's azure_arm_parameters, or the provider section"},
}
