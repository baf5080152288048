package python

import "github.com/tidelog/tidelog/events"

const fixAzureConfig = "correct the type's azure_arm_parameters, or the provider section"

// azureResponses go by the innermost code, as Azure's messages quote names and settings that may hold any word.
var azureResponses = []response{
	{events.ProblemThrottled, `^(RetryableError\w*|AnotherOperationInProgress|NicReservedForAnotherVm` +
		`|PublicIPAddressCannotBeDeleted|\w*RequestsThrottled|TooManyRequests)\b`, ""},
	{events.ProblemQuota, `^DeploymentQuotaExceeded\b`, "delete old deployments from the resource group's history"},
	{events.ProblemQuota, `^IPv4BasicSkuPublicIpCountLimitReached\b`,
		"set provider.use_internal_ips, or use a Ray whose template asks for Standard public addresses"},
	{events.ProblemQuota, `^\w*PublicI[Pp]CountLimitReached\b`,
		"ask for more public addresses in this region, or set provider.use_internal_ips"},
	{events.ProblemQuota, `^QuotaExceeded\b|^OperationNotAllowed\b.*(Cores quota|LowPriorityCores|Quota increase)`,
		"ask for a higher quota in this region, or lower the type's max_workers"},
	{events.ProblemCapacity, `^SkuNotAvailable\b`, "if it lasts, choose a vmSize or a zone that the subscription has"},
	{events.ProblemCapacity, `^SubnetIsFull\b`, "free addresses in the subnet, or enlarge it"},
	{events.ProblemCapacity, `^((Zonal)?AllocationFailed|Overconstrained(Zonal)?AllocationRequest)\b`, ""},
	{events.ProblemDenied, `^(Linked)?AuthorizationFailed\b`,
		"make the head's identity a Contributor on the resource group"},
	{events.ProblemDenied, `^(ReadOnlyDisabledSubscription|RequestDisallowedBy(Policy|Azure))\b`,
		"ask the subscription's owner to allow it"},
	{events.ProblemDenied, `^ScopeLocked\b`, "remove the lock from the resource or its group"},
	{events.ProblemConfig, `^(InvalidParameter|InvalidTemplate|(Platform)?ImageNotFound|InvalidResourceReference` +
		`|ResourceGroupNotFound|MarketplacePurchaseEligibilityFailed|VMMarketplaceInvalidInput)\b`, fixAzureConfig},
	{events.ProblemConfig, `^ValueError: (No available zones|availability_zone must)`, fixAzureConfig},
	{events.ProblemConfig, `^MissingKey\b`,
		"add it, or run tidelog on ~/ray_bootstrap_config.yaml, which has the keys that `ray up` fills in"},
}
