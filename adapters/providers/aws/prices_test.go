package aws_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/events"
)

func listed(instanceType, dollars string, attributes ...string) ec2test.Product {
	product := ec2test.Product{InstanceType: instanceType, PerHour: map[string]string{"USD": dollars}, Attributes: map[string]string{}}
	for pair := range slices.Chunk(attributes, 2) {
		product.Attributes[pair[0]] = pair[1]
	}
	return product
}

// pricedAccount has, beside each right price, those that a careless query would also get.
func pricedAccount(t *testing.T) *account {
	fake := &ec2test.Fake{}
	a := newAccount(t, fake)
	a.AddProducts(
		listed("m5.large", "0.0000000000", "tenancy", "Host"), listed("m5.large", "0.1020000000", "tenancy", "Dedicated"),
		listed("m5.large", "0.0960000000"), listed("m5.large", "1", "operatingSystem", "Windows"),
		listed("m5.large", "2", "preInstalledSw", "SQL Web"), listed("m5.large", "3", "regionCode", "sa-east-1"),
		listed("m5.large", "4", "capacitystatus", "UnusedCapacityReservation"), listed("m5.large", "5", "marketoption", "CapacityBlock"),
		listed("m5.metal", "4.608", "tenancy", "Dedicated"), listed("g5.xlarge", "1.006"), listed("x1.odd", "NaN"),
	)
	now := time.Now().UTC()
	change := func(zone, price string, age time.Duration) ec2test.SpotPrice {
		return ec2test.SpotPrice{InstanceType: "m5.large", Zone: ec2test.Region + zone, Price: price, Changed: now.Add(-age)}
	}
	fake.AddSpotPrices(change("a", "0.030000", time.Hour), change("b", "0.09", 9*time.Hour))
	for age := range 50 {
		fake.AddSpotPrices(change("a", "0.08", time.Duration(2+age)*time.Hour))
	}
	fake.AddSpotPrices(change("b", "0.040000", time.Hour), change("c", "0.050000", time.Hour),
		ec2test.SpotPrice{InstanceType: "m5.large", Zone: ec2test.Region + "a", Price: "7", Changed: now, Product: "Windows"},
		ec2test.SpotPrice{InstanceType: "t3.nano", Zone: ec2test.Region + "a", Price: "0.00001", Changed: now})
	return a
}

// prices returns the policy as the loop would have it, with each type as "market price", and any problem.
func (a *account) prices() (map[string]string, outcome) {
	a.t.Helper()
	prices, err := a.provider.Prices(a.t.Context())
	policy, _ := a.provider.Complete(a.t.Context(), a.config.Load())
	byType := map[string]string{}
	for _, each := range policy.WithPrices(prices).Types {
		if each.PriceSource != "" {
			byType[each.Name] = fmt.Sprint(each.PriceSource, " ", each.PricePerHour)
		}
	}
	found := &events.Problem{}
	if err != nil && !errors.As(err, &found) {
		a.t.Fatalf("%v is no problem", err)
	}
	return byType, outcome(*found)
}

func TestThePriceOfANodeConfig(t *testing.T) {
	const (
		m5     = "InstanceType: m5.large, "
		m5Spot = m5 + "InstanceMarketOptions: {MarketType: spot}, "
	)
	for nodeConfig, want := range map[string]string{
		m5:                                     "on_demand 0.096",
		m5 + "Placement: {Tenancy: dedicated}": "on_demand 0.102",
		"InstanceType: m5.metal":               "on_demand 4.608",

		m5Spot: "spot 0.05",
		m5Spot + "SubnetIds: [subnet-a, subnet-b, subnet-gone]":                          "spot 0.04",
		m5Spot + "SubnetId: subnet-a":                                                    "spot 0.03",
		m5Spot + "SubnetIds: [subnet-c], NetworkInterfaces: [{SubnetId: subnet-b}]":      "spot 0.04",
		m5Spot + "Placement: {AvailabilityZone: us-west-2a}":                             "spot 0.03",
		m5 + "InstanceMarketOptions: {MarketType: spot, SpotOptions: {MaxPrice: 0.035}}": "spot 0.035",
		"InstanceType: t3.nano, InstanceMarketOptions: {MarketType: spot}":               "spot 0.0001",

		m5Spot + "SubnetIds: [subnet-d]":                           "no spot price for m5.large",
		m5Spot + "Placement: {Tenancy: dedicated}":                 "no spot prices for dedicated",
		m5 + "Placement: {Tenancy: host}":                          "a dedicated host is billed",
		m5 + "InstanceMarketOptions: {MarketType: capacity-block}": "only on-demand and spot",
		"InstanceType: m5.lagre":                                   "no on-demand price for m5.lagre in us-west-2",
		"InstanceType: x1.odd":                                     "no on-demand price for x1.odd",
		"ImageId: ami-1":                                           "gives an InstanceType",
	} {
		a := pricedAccount(t)
		a.configure("", "{"+nodeConfig+"}")
		got, problem := a.prices()
		refused := got["worker"] == "" && problem.Class == events.ProblemConfig && strings.Contains(problem.Message, want) &&
			strings.HasPrefix(problem.Message, "worker: ")
		if !refused && (got["worker"] != want || problem != outcome{}) || got["head"] != "on_demand 0.096" {
			t.Errorf("{%s} gave %v and %+v, want %q", nodeConfig, got, problem, want)
		}
	}
}

func TestALaunchTemplateCountsWhereNodeConfigIsSilent(t *testing.T) {
	for keys, want := range map[string]string{"": "spot 0.04", "SubnetIds: [subnet-a]": "spot 0.03", "InstanceType: t3.nano, SubnetId: subnet-a": "spot 0.0001"} {
		a := pricedAccount(t)
		a.Fail("DescribeLaunchTemplateVersions", -1, ec2test.Fault{Body: `<r><launchTemplateVersionSet><item><launchTemplateData>
			<instanceType>m5.large</instanceType><instanceMarketOptions><marketType>spot</marketType></instanceMarketOptions>
			<networkInterfaceSet><item><subnetId>subnet-b</subnetId></item></networkInterfaceSet>
			</launchTemplateData></item></launchTemplateVersionSet></r>`})
		a.configure("", "{LaunchTemplate: {LaunchTemplateName: workers}, "+keys+"}")
		if got, problem := a.prices(); got["worker"] != want {
			t.Errorf("with {%s} it gave %v and %+v, want %q", keys, got, problem, want)
		}
	}
}

func TestOnlyWhatIsUnknownIsLookedUp(t *testing.T) {
	a := pricedAccount(t)
	a.configureTypes("tidelog: {node_types: {gpu: {price_per_hour: 0.7}, cheap: {price_per_hour: 0}}}",
		"gpu: {resources: {}, node_config: {InstanceType: g5.xlarge}}, cheap: {resources: {}, node_config: "+spot+"}, worker: {resources: {}, node_config: "+onDemand+"}")
	for range 2 {
		if prices, err := a.provider.Prices(t.Context()); len(prices) != 2 || err != nil {
			t.Errorf("got %+v and %v, want the head's and the worker's", prices, err)
		}
	}
	// The one instance type has three tenancies, on a page each.
	if list, history := len(a.Calls("GetProducts")), len(a.Calls("DescribeSpotPriceHistory")); list != 3 || history != 0 {
		t.Errorf("it took %d calls of the price list and %d of the spot history", list, history)
	}
}

func TestWithoutAPermissionTheOtherPricesAreHad(t *testing.T) {
	for _, c := range []struct{ denied, want string }{
		{"pricing:GetProducts", "map[worker:spot 0.03]"},
		{"ec2:DescribeSpotPriceHistory", "map[gpu:on_demand 1.006 head:on_demand 0.096]"},
		{"ec2:DescribeSubnets", "map[gpu:on_demand 1.006 head:on_demand 0.096 worker:spot 0.05]"},
		{"pricing:GetProducts ec2:DescribeSpotPriceHistory", "map[]"},
	} {
		a := pricedAccount(t)
		a.configureTypes("", "a-typo: {resources: {}, node_config: {}}, gpu: {resources: {}, node_config: {InstanceType: g5.xlarge}}, "+
			"worker: {resources: {}, node_config: {InstanceType: m5.large, SubnetId: subnet-a, InstanceMarketOptions: {MarketType: spot}}}")
		a.Inject(func(call ec2test.Call) ec2test.Fault {
			switch {
			case strings.Contains(c.denied, "pricing:"+call.Action):
				return ec2test.Fault{Code: "AccessDeniedException", Message: "The role is not authorized."}
			case strings.Contains(c.denied, "ec2:"+call.Action):
				return unauthorized
			}
			return ec2test.Fault{}
		})
		got, problem := a.prices()
		if fmt.Sprint(got) != c.want || problem.Class != events.ProblemDenied {
			t.Errorf("without %s it gave %v and %+v", c.denied, got, problem)
		}
		for action := range strings.FieldsSeq(c.denied) {
			_, name, _ := strings.Cut(action, ":")
			if !strings.Contains(problem.Fix, "allow "+action+" ") || len(a.Calls(name)) != 1 {
				t.Errorf("after %d calls of %s the fix is %q", len(a.Calls(name)), action, problem.Fix)
			}
		}
	}
}

func TestAThrottledLookUpIsRepeatedAFewTimes(t *testing.T) {
	throttled := ec2test.Fault{Code: "ThrottlingException", Message: "Rate exceeded"}
	a := pricedAccount(t)
	a.Fail("GetProducts", -1, throttled)
	if got, problem := a.prices(); len(got) > 0 || problem.Class != events.ProblemThrottled || len(a.Calls("GetProducts")) != 4 {
		t.Errorf("%d calls gave %v and %+v", len(a.Calls("GetProducts")), got, problem)
	}
	a.Fail("GetProducts", 2, throttled)
	if got, problem := a.prices(); len(got) != 2 {
		t.Errorf("got %v and %+v", got, problem)
	}
}

func (a *account) moveTo(region string) {
	text := strings.Replace(string(a.config.Load().Text()), ec2test.Region, region, 1)
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{})
	if err != nil {
		a.t.Fatal(err)
	}
	a.config.Store(config)
	a.restart()
}

func TestEachRegionAsksItsOwnPriceListInItsOwnCurrency(t *testing.T) {
	for _, c := range []struct {
		region, signedFor string
		perHour           map[string]string
	}{
		{"sa-east-1", "us-east-1", map[string]string{"USD": "0.5", "CNY": "3"}},
		{"eu-west-1", "eu-central-1", map[string]string{"USD": "0.5"}},
		{"cn-north-1", "cn-northwest-1", map[string]string{"CNY": "0.5", "USD": "3"}},
		{"eusc-de-east-1", "eusc-de-east-1", map[string]string{"EUR": "0.5"}},
	} {
		a := newAccount(t, &ec2test.Fake{})
		a.AddProducts(ec2test.Product{InstanceType: "m5.large", PerHour: c.perHour, Attributes: map[string]string{"regionCode": c.region}})
		a.moveTo(c.region)
		got, problem := a.prices()
		if scope := a.Calls("GetProducts")[0].Scope; got["worker"] != "on_demand 0.5" || scope != c.signedFor+"/pricing" {
			t.Errorf("%s asked %s, and got %v and %+v", c.region, scope, got, problem)
		}
	}
}

// Only the client is made, so that a failure of this test calls nobody either.
func TestAnEmulatedClusterDoesNotAskTheRealPriceList(t *testing.T) {
	a := pricedAccount(t)
	_ = os.Unsetenv("AWS_ENDPOINT_URL")
	a.restart()
	if got := problem(t, a.provider.CheckPriceList(t.Context()), events.ProblemConfig); !strings.Contains(got.Fix, "AWS_ENDPOINT_URL_PRICING") {
		t.Errorf("got %+v", got)
	}
	t.Setenv("AWS_ENDPOINT_URL_PRICING", a.URL)
	a.restart()
	if err := a.provider.CheckPriceList(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestGovCloudIsToldToWriteItsPrices(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.moveTo("us-gov-west-1")
	_ = os.Unsetenv("AWS_ENDPOINT_URL")
	provider, err := aws.New(t.Context(), aws.Options{Config: a.config.Load})
	if err != nil {
		t.Fatal(err)
	}
	if got := problem(t, provider.CheckPriceList(t.Context()), events.ProblemConfig); !strings.Contains(got.Fix, "price_per_hour") {
		t.Errorf("got %+v", got)
	}
}
