package aws

import (
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tidelog/tidelog/events"
)

const (
	codeNotVisible = "InvalidInstanceID.NotFound"
	codeProtected  = "OperationNotPermitted"
	// codesOfSize refuse a call that asks for too much at once, whatever the account's quotas.
	codesOfSize = "ResourceCountExceeded RequestResourceCountExceeded"
	// codesOfRoom refuse a whole call, although a smaller one might fit.
	codesOfRoom = "InsufficientFreeAddressesInSubnet ReservationCapacityExceeded"
	// codesOfPolicy mean that the credentials are good, and lack a permission.
	codesOfPolicy = "UnauthorizedOperation AccessDenied AccessDeniedException"

	// actionPriceList is the one action that is not EC2's.
	actionPriceList = "GetProducts"

	fixCredentials = "give the head an instance profile, " +
		"or renew the keys in provider.aws_credentials, ~/.aws/credentials or the daemon's AWS_* variables"
)

// responses gives the class and the cure of EC2's error codes. A code also stands for those that
// extend it after a dot, as InvalidAMIID does for InvalidAMIID.NotFound.
var responses = []struct {
	class events.ProblemClass
	codes string
	fix   string
}{
	// IdempotentParameterMismatch means that an earlier attempt launched instances. A listing will show them.
	{events.ProblemUnknown, codeNotVisible + " IdempotentParameterMismatch RequestTimeout RequestTimeoutException", ""},
	{events.ProblemThrottled, "RequestLimitExceeded EC2ThrottledException Throttling ThrottlingException", ""},

	{events.ProblemCapacity, "InsufficientInstanceCapacity InsufficientHostCapacity " +
		"InsufficientReservedInstanceCapacity InsufficientCapacity " +
		"InsufficientCapacityOnHost InsufficientCapacityOnOutpost InsufficientVolumeCapacity " +
		"InsufficientAddressCapacity BandwidthLimitExceeded " +
		"UnfulfillableCapacity ReservationCapacityExceeded IdempotentInstanceTerminated", ""},
	{events.ProblemCapacity, "Unsupported", "if it lasts, list subnets in zones that offer this InstanceType"},
	{events.ProblemCapacity, "InsufficientFreeAddressesInSubnet",
		"free addresses in the subnet, or add another to SubnetIds"},
	{events.ProblemCapacity, "InvalidIPAddress.InUse",
		"a type with a fixed PrivateIpAddress can have only one instance, running or stopped"},
	{events.ProblemCapacity, "SpotMaxPriceTooLow",
		"raise or remove InstanceMarketOptions.SpotOptions.MaxPrice in node_config"},

	{events.ProblemQuota, "VcpuLimitExceeded InstanceLimitExceeded MaxSpotInstanceCountExceeded " +
		"VolumeLimitExceeded MaxIOPSLimitExceeded " +
		"NetworkInterfaceLimitExceeded ResourceLimitExceeded",
		"ask for a higher quota in this region under Service Quotas, or lower the type's max_workers"},

	{events.ProblemDenied, "AuthFailure InvalidClientTokenId SignatureDoesNotMatch IncompleteSignature " +
		"MissingAuthenticationToken ExpiredToken UnrecognizedClientException", fixCredentials},
	{events.ProblemDenied, "RequestExpired",
		"set the head's clock right; if it is, the credentials have expired: " + fixCredentials},
	{events.ProblemDenied, "AuthFailure.ServiceLinkedRoleCreationNotPermitted",
		"run `aws iam create-service-linked-role --aws-service-name spot.amazonaws.com` once for the account"},
	{events.ProblemDenied, "OptInRequired",
		"subscribe the account to the AMI's Marketplace product, or enable the region"},
	{events.ProblemDenied, "Blocked PendingVerification", "the account itself is held: ask AWS Support"},
	{events.ProblemDenied, codeProtected, "turn off the instance's stop or termination protection"},

	{events.ProblemConfig, codesOfSize, "ask for fewer volumes or network interfaces in the type's node_config"},
	{events.ProblemConfig, "VolumeTypeNotAvailableInZone ZonesMismatched UnavailableHostRequirements",
		"list in SubnetIds only zones that have the type's volumes, hosts and reservations"},
	{events.ProblemConfig, "InvalidAMIID",
		"set ImageId in the type's node_config to an AMI of this region that the account may launch"},
	{events.ProblemConfig, "InvalidSubnetID InvalidSubnet",
		"set SubnetIds in the type's node_config to subnets of this region"},
	{events.ProblemConfig, "InvalidGroup InvalidGroupId InvalidSecurityGroupID",
		"set SecurityGroupIds in the type's node_config to groups of the subnet's VPC"},
	{events.ProblemConfig, "InvalidKeyPair", "set KeyName in the type's node_config to a key pair of this region"},
	{events.ProblemConfig, "InvalidInstanceType",
		"set InstanceType in the type's node_config to one that this region offers"},
	{events.ProblemConfig, "InvalidLaunchTemplateId InvalidLaunchTemplateName",
		"set LaunchTemplate in the type's node_config to a template and version of this region"},
}

// classify gives an error of the SDK its class. It drops what differs from call to call, such as
// request ids and local ports, so that a lasting fault reads the same each time.
func classify(err error) *events.Problem {
	if missing, ok := errors.AsType[noCredentialsError](err); ok {
		return &events.Problem{
			Class: events.ProblemDenied, Code: "NoCredentials", Message: missing.Error(), Fix: fixCredentials,
		}
	}
	if invalid, ok := errors.AsType[smithy.InvalidParamsError](err); ok {
		return nodeConfigProblem(strings.Join(strings.Fields(invalid.Error()), " "))
	}
	action, status := "", 0
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		action = operation.Operation()
	}
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return unanswered(action, err)
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	message, _, _ := strings.Cut(refusal.ErrorMessage(), " Encoded authorization failure message")
	problem := &events.Problem{Code: refusal.ErrorCode(), Message: message}
	problem.Class, problem.Fix = respond(action, status, problem.Code, message)
	tooMany := problem.Class == events.ProblemQuota || among(codesOfSize+" "+codesOfRoom, problem.Code)
	problem.TooMany = tooMany && (action == "RunInstances" || action == "StartInstances")
	return problem
}

func respond(action string, status int, code, message string) (class events.ProblemClass, fix string) {
	switch {
	case among(codesOfPolicy, code) && action == actionPriceList:
		return events.ProblemDenied, allow("pricing:" + action)
	case among(codesOfPolicy, code):
		if action == "RunInstances" {
			action += ", ec2:CreateTags and, for a worker's IamInstanceProfile, iam:PassRole"
		}
		return events.ProblemDenied, allow("ec2:" + action)
	case code == "AuthFailure" && strings.Contains(message, "ami-"):
		// EC2 answers so for an AMI that another account has not shared.
		code = "InvalidAMIID"
	}
	if class, fix, ok := Response(code); ok {
		return class, fix
	}
	switch {
	case status == 429:
		return events.ProblemThrottled, ""
	case status == 401 || status == 403:
		return events.ProblemDenied, fixCredentials
	case status == 400 && action == "RunInstances":
		return events.ProblemConfig, "correct the type's node_config, which is passed to EC2's RunInstances"
	case status == 400:
		return events.ProblemConfig, ""
	}
	return events.ProblemUnknown, ""
}

func allow(actions string) string {
	return "allow " + actions + " in the IAM policy of the head's role or user (see docs/ec2.md)"
}

// Response returns the class and the cure of one of EC2's error codes.
func Response(code string) (class events.ProblemClass, fix string, ok bool) {
	family, _, _ := strings.Cut(code, ".")
	for _, name := range []string{code, family} {
		for _, each := range responses {
			if among(each.codes, name) {
				return each.class, each.fix, true
			}
		}
	}
	return "", "", false
}

func among(codes, code string) bool { return strings.Contains(" "+codes+" ", " "+code+" ") }

func unanswered(action string, err error) *events.Problem {
	problem := &events.Problem{Class: events.ProblemUnknown}
	service, fix := "EC2", "check provider.region, and that the head can reach EC2's endpoint"
	if action == actionPriceList {
		service, fix = "AWS's price list", "let the head reach the Price List API, or "+fixWritePrice
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err
		if network.Op == "dial" {
			problem.Fix = fix
		}
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	problem.Message = "no answer from " + service + ": " + err.Error()
	return problem
}

func nodeConfigProblem(message string) *events.Problem {
	return &events.Problem{
		Class: events.ProblemConfig, Code: "InvalidNodeConfig", Message: message,
		Fix: "correct the type's node_config, which takes the arguments of EC2's RunInstances",
	}
}

// problemOf returns the problem that err is, or makes one of the unknown class.
func problemOf(err error) events.Problem {
	if problem, ok := errors.AsType[*events.Problem](err); ok {
		return *problem
	}
	return events.Problem{Class: events.ProblemUnknown, Message: err.Error()}
}

// unsettled gives err the unknown class, so that the launch is repeated, because an earlier call may have taken effect.
func unsettled(err error) error {
	problem := problemOf(err)
	problem.Class, problem.TooMany = events.ProblemUnknown, false
	return &problem
}

func notVisible(id string) error {
	return &events.Problem{
		Class: events.ProblemUnknown, Code: codeNotVisible, Message: "EC2 does not show " + id + " yet",
	}
}
