package aws_test

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/events"
)

func TestErrorClasses(t *testing.T) {
	for _, each := range []struct {
		status        int
		code, message string
		class         events.ProblemClass
		fix           string
	}{
		{500, "InsufficientInstanceCapacity", "None left.", events.ProblemCapacity, ""},
		{500, "InsufficientAddressCapacity", "None left.", events.ProblemCapacity, ""},
		{500, "BandwidthLimitExceeded", "None left.", events.ProblemCapacity, ""},
		{400, "InsufficientFreeAddressesInSubnet", "Too many.", events.ProblemCapacity, "SubnetIds"},
		{400, "ResourceCountExceeded", "Too many.", events.ProblemConfig, "fewer"},
		{400, "VolumeTypeNotAvailableInZone", "Not here.", events.ProblemConfig, "SubnetIds"},
		{400, "SpotMaxPriceTooLow", "Too low.", events.ProblemCapacity, "MaxPrice"},
		{400, "VcpuLimitExceeded", "Too many.", events.ProblemQuota, "Service Quotas"},
		{503, "RequestLimitExceeded", "Request limit exceeded.", events.ProblemThrottled, ""},
		{401, "AuthFailure", "AWS was not able to validate the provided access credentials", events.ProblemDenied, "instance profile"},
		{400, "AuthFailure", "Not authorized for images: [ami-1]", events.ProblemConfig, "ImageId"},
		{403, "AuthFailure.ServiceLinkedRoleCreationNotPermitted", "No.", events.ProblemDenied, "create-service-linked-role"},
		{403, "UnauthorizedOperation", "You are not authorized.", events.ProblemDenied, "ec2:RunInstances"},
		{400, "RequestExpired", "Request has expired.", events.ProblemDenied, "clock"},
		{400, "InvalidAMIID.NotFound", "The image id does not exist", events.ProblemConfig, "ImageId"},
		{400, "SomethingNew", "Bad.", events.ProblemConfig, "node_config"},
		{500, "InternalError", "Oops.", events.ProblemUnknown, ""},
	} {
		a := newAccount(t, &ec2test.Fake{})
		a.Fail("RunInstances", 1, ec2test.Fault{Status: each.status, Code: each.code, Message: each.message + " Encoded authorization failure message: x9"})
		got := a.failToLaunch(request(1), each.class)
		if got.Code != each.code || got.Message != each.message || !strings.Contains(got.Fix, each.fix) || got.TooMany != (each.message == "Too many.") {
			t.Errorf("%s gave %#v", each.code, got)
		}
	}
}

func TestARepeatThatCannotLookStaysOpen(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.Fail("DescribeInstances", -1, ec2test.Fault{Status: 403, Code: "UnauthorizedOperation"})
	a.failToLaunch(request(1), events.ProblemDenied)
	if got := a.failToLaunch(repeatOf(request(1)), events.ProblemUnknown); !strings.Contains(got.Fix, "ec2:DescribeInstances") {
		t.Errorf("got %#v", got)
	}
	a.expect("running")
}

func TestErrorsHoldNothingFromTheRecipe(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", `{UserData: "export TOKEN=hunter2hunter2"}`)
	a.Fail("RunInstances", 1, ec2test.Fault{Code: "InvalidParameterValue", Message: "Value (export TOKEN=hunter2hunter2) is invalid"})
	if got := a.failToLaunch(request(1), events.ProblemConfig); strings.Contains(got.Message, "hunter2") || !strings.Contains(got.Message, "is invalid") {
		t.Errorf("got %#v", got)
	}
}

func TestAnOutageReadsTheSameEachTime(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	closed := httptest.NewServer(nil)
	closed.Close()
	a.URL = closed.URL
	a.restart()
	_, first := a.provider.List(t.Context())
	_, second := a.provider.List(t.Context())
	if got := problem(t, first, events.ProblemUnknown); got != problem(t, second, events.ProblemUnknown) || !strings.Contains(got.Fix, "provider.region") {
		t.Errorf("got %#v and then %#v", first, second)
	}
}

func TestCredentialsCanBeMendedWithoutARestart(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	a.restart()
	_, err := a.provider.List(t.Context())
	if got := problem(t, err, events.ProblemDenied); got.Code != "NoCredentials" || !strings.Contains(got.Fix, "instance profile") {
		t.Errorf("got %#v", got)
	}
	if err := os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[default]\naws_access_key_id=from-file\naws_secret_access_key=s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a.list()
	a.configure("aws_credentials: {aws_access_key_id: from-config, aws_secret_access_key: s}", onDemand)
	a.list()
	if calls := a.Calls("DescribeInstances"); len(calls) != 2 || calls[0].Key != "from-file" || calls[1].Key != "from-config" {
		t.Errorf("the calls were %v", calls)
	}
}
