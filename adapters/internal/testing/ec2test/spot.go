package ec2test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// SpotRequest is a spot request in EC2's wire format.
type SpotRequest struct {
	ID       string    `xml:"spotInstanceRequestId"`
	Instance string    `xml:"instanceId"`
	Code     string    `xml:"status>code"`
	Updated  time.Time `xml:"status>updateTime"`
	// Behaviour is what an interruption does: terminate, stop or hibernate.
	Behaviour string `xml:"instanceInterruptionBehavior,omitempty"`
}

// SpotPrice is one change of a price, in EC2's wire format.
type SpotPrice struct {
	InstanceType string    `xml:"instanceType"`
	Zone         string    `xml:"availabilityZone"`
	Price        string    `xml:"spotPrice"`
	Changed      time.Time `xml:"timestamp"`
	// Product defaults to Linux/UNIX.
	Product string `xml:"productDescription"`
}

// SetSpotStatus changes the request of an instance. The request names that instance unless it is given another.
func (f *Fake) SetSpotStatus(instance string, status SpotRequest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.statuses == nil {
		f.statuses = map[string]SpotRequest{}
	}
	status.ID = f.instances[f.index(instance)].SpotRequest
	if status.Instance == "" {
		status.Instance = instance
	}
	f.statuses[status.ID] = status
}

// AddSpotPrices extends the history, all of which is returned whatever the start time.
func (f *Fake) AddSpotPrices(prices ...SpotPrice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, each := range prices {
		if each.Product == "" {
			each.Product = "Linux/UNIX"
		}
		f.spotPrices = append(f.spotPrices, each)
	}
}

func (f *Fake) describeSpotRequests(w http.ResponseWriter, form url.Values) {
	var all []SpotRequest
	for _, each := range f.instances {
		request, changed := f.statuses[each.SpotRequest]
		if !changed {
			request = SpotRequest{ID: each.SpotRequest, Instance: each.ID, Code: "fulfilled", Updated: each.Launched}
		}
		if request.ID != "" {
			all = append(all, request)
		}
	}
	type response struct {
		Requests  []SpotRequest `xml:"spotInstanceRequestSet>item"`
		NextToken string        `xml:"nextToken,omitempty"`
	}
	page, next, ok := selectPage(w, form, all, func(each SpotRequest, name string) string {
		return map[string]string{"spot-instance-request-id": each.ID, "status-code": each.Code}[name]
	})
	if ok {
		reply(w, response{page, next})
	}
}

func (f *Fake) describeSpotPrices(w http.ResponseWriter, form url.Values) {
	unasked := func(parameter, value string) bool {
		asked := List(form, parameter)
		return len(asked) > 0 && !slices.Contains(asked, value)
	}
	all := slices.DeleteFunc(slices.Clone(f.spotPrices), func(each SpotPrice) bool {
		return unasked("InstanceType", each.InstanceType) || unasked("ProductDescription", each.Product)
	})
	// The last page has an empty token.
	type response struct {
		Prices    []SpotPrice `xml:"spotPriceHistorySet>item"`
		NextToken string      `xml:"nextToken"`
	}
	page, next, ok := selectPage(w, form, all, func(SpotPrice, string) string { return "" })
	if ok {
		reply(w, response{page, next})
	}
}

// describeSubnets knows subnet-a to subnet-d, each in the zone of its letter.
func describeSubnets(w http.ResponseWriter, form url.Values) {
	type subnet struct {
		ID   string `xml:"subnetId"`
		Zone string `xml:"availabilityZone"`
	}
	type response struct {
		Subnets []subnet `xml:"subnetSet>item"`
	}
	var all []subnet
	for letter := range strings.SplitSeq("abcd", "") {
		all = append(all, subnet{"subnet-" + letter, Region + letter})
	}
	page, _, ok := selectPage(w, form, all, func(each subnet, name string) string {
		return map[string]string{"subnet-id": each.ID}[name]
	})
	if ok {
		reply(w, response{page})
	}
}
