// Package ec2test has the stand-ins for EC2: a small one in memory, moto, and a layer for either of
// them that adds the client tokens, short grants, stale reads, failures and price list which they lack.
package ec2test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Instance is an instance in EC2's wire format.
type Instance struct {
	ID          string    `xml:"instanceId"`
	State       string    `xml:"instanceState>name"`
	Reason      string    `xml:"stateReason>code,omitempty"`
	Transition  string    `xml:"reason"`
	IP          string    `xml:"privateIpAddress,omitempty"`
	Subnet      string    `xml:"subnetId,omitempty"`
	SpotRequest string    `xml:"spotInstanceRequestId,omitempty"`
	RootDevice  string    `xml:"rootDeviceType,omitempty"`
	Launched    time.Time `xml:"launchTime"`
	Tags        []Tag     `xml:"tagSet>item"`
	// Protected refuses a termination.
	Protected bool `xml:"-"`
}

// Tag is one tag of an instance.
type Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

// Tag returns the value of a tag, or "".
func (i Instance) Tag(key string) string {
	for _, each := range i.Tags {
		if each.Key == key {
			return each.Value
		}
	}
	return ""
}

func (i *Instance) setTags(form url.Values, prefix string) {
	for n := 1; form.Has(fmt.Sprintf("%s.%d.Key", prefix, n)); n++ {
		tag := Tag{form.Get(fmt.Sprintf("%s.%d.Key", prefix, n)), form.Get(fmt.Sprintf("%s.%d.Value", prefix, n))}
		others := slices.DeleteFunc(slices.Clone(i.Tags), func(each Tag) bool { return each.Key == tag.Key })
		i.Tags = append(others, tag)
	}
}

type reservation struct {
	Instances []Instance `xml:"instancesSet>item"`
}

type listing struct {
	Reservations []reservation `xml:"reservationSet>item"`
	NextToken    string        `xml:"nextToken,omitempty"`
}

// Fake is EC2's instance calls in memory. Like moto, it changes states at once and launches MinCount.
type Fake struct {
	mu        sync.Mutex
	instances []Instance
	// statuses has those of the spot requests that are not simply fulfilled.
	statuses   map[string]SpotRequest
	spotPrices []SpotPrice
}

// fakePage is small, so that tests meet paging.
const fakePage = 40

// Edit changes an instance in a way that no call can.
func (f *Fake) Edit(id string, edit func(*Instance)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit(&f.instances[f.index(id)])
}

func (f *Fake) index(id string) int {
	return slices.IndexFunc(f.instances, func(each Instance) bool { return each.ID == id })
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch action := r.FormValue("Action"); action {
	case "DescribeInstances":
		describe(w, r.Form, f.instances)
	case "RunInstances":
		f.run(w, r.Form)
	case "CreateTags":
		f.change(w, List(r.Form, "ResourceId"), func(each *Instance) { each.setTags(r.Form, "Tag") })
	case "StartInstances":
		f.move(w, r.Form, "running", "", "stopped", "pending")
	case "StopInstances":
		f.move(w, r.Form, "stopped", "Client.UserInitiatedShutdown", "running", "stopping")
	case "TerminateInstances":
		f.move(w, r.Form, "terminated", "Client.UserInitiatedShutdown",
			"pending", "running", "stopping", "stopped", "shutting-down")
	case "CancelSpotInstanceRequests":
		reply(w, reservation{})
	case "DescribeSpotInstanceRequests":
		f.describeSpotRequests(w, r.Form)
	case "DescribeSpotPriceHistory":
		f.describeSpotPrices(w, r.Form)
	case "DescribeSubnets":
		describeSubnets(w, r.Form)
	default:
		refuse(w, http.StatusBadRequest, "InvalidAction", "The action "+action+" is not valid for this web service.")
	}
}

func (f *Fake) run(w http.ResponseWriter, form url.Values) {
	var made reservation
	count, _ := strconv.Atoi(form.Get("MinCount"))
	for range count {
		n := len(f.instances) + 1
		each := Instance{
			ID: fmt.Sprintf("i-%017x", n), State: "running", IP: fmt.Sprintf("192.0.2.%d", n%255),
			Subnet: form.Get("SubnetId"), Launched: time.Now(), Protected: form.Get("DisableApiTermination") == "true",
		}
		if form.Get("InstanceMarketOptions.MarketType") == "spot" {
			each.SpotRequest = fmt.Sprint("sir-", n)
		}
		each.setTags(form, "TagSpecification.1.Tag")
		f.instances = append(f.instances, each)
		each.State, each.Tags = "pending", nil
		made.Instances = append(made.Instances, each)
	}
	reply(w, made)
}

func (f *Fake) move(w http.ResponseWriter, form url.Values, to, reason string, from ...string) {
	ids := List(form, "InstanceId")
	for _, each := range f.instances {
		if slices.Contains(ids, each.ID) && each.Protected && to == "terminated" {
			refuse(w, http.StatusBadRequest, "OperationNotPermitted", "The instance '"+each.ID+"' is protected")
			return
		}
		if slices.Contains(ids, each.ID) && each.State != to && !slices.Contains(from, each.State) {
			refuse(w, http.StatusBadRequest, "IncorrectInstanceState", "The instance '"+each.ID+"' is "+each.State)
			return
		}
	}
	transition := ""
	if reason != "" {
		transition = "User initiated (" + time.Now().UTC().Format(time.DateTime) + " GMT)"
	}
	f.change(w, ids, func(each *Instance) { each.State, each.Reason, each.Transition = to, reason, transition })
}

func (f *Fake) change(w http.ResponseWriter, ids []string, edit func(*Instance)) {
	if at := slices.IndexFunc(ids, func(id string) bool { return f.index(id) < 0 }); at >= 0 {
		refuse(w, http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+ids[at]+"' does not exist")
		return
	}
	for _, id := range ids {
		edit(&f.instances[f.index(id)])
	}
	reply(w, reservation{})
}

func describe(w http.ResponseWriter, form url.Values, instances []Instance) {
	page, next, ok := selectPage(w, form, instances, func(each Instance, name string) string {
		if key, ok := strings.CutPrefix(name, "tag:"); ok {
			return each.Tag(key)
		}
		return map[string]string{"instance-id": each.ID, "instance-state-name": each.State}[name]
	})
	if ok {
		reply(w, listing{Reservations: []reservation{{page}}, NextToken: next})
	}
}

// selectPage applies a request's filters and its token, or else refuses it.
func selectPage[T any](
	w http.ResponseWriter, form url.Values, all []T, field func(each T, name string) string,
) (page []T, next string, ok bool) {
	all = slices.Clone(all)
	total := 0
	for n := 1; form.Has(fmt.Sprintf("Filter.%d.Name", n)); n++ {
		name, values := form.Get(fmt.Sprintf("Filter.%d.Name", n)), List(form, fmt.Sprintf("Filter.%d.Value", n))
		total += len(values)
		all = slices.DeleteFunc(all, func(each T) bool { return !slices.Contains(values, field(each, name)) })
	}
	if total > 200 {
		refuse(w, http.StatusBadRequest, "FilterLimitExceeded",
			"The maximum number of filter values specified on a single call is 200")
		return nil, "", false
	}
	from, _ := strconv.Atoi(form.Get("NextToken"))
	to := min(from+fakePage, len(all))
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return all[from:to], next, true
}

// List returns the values of a request's numbered parameter, such as InstanceId.1 and InstanceId.2.
func List(form url.Values, name string) (values []string) {
	for n := 1; form.Has(fmt.Sprint(name, ".", n)); n++ {
		values = append(values, form.Get(fmt.Sprint(name, ".", n)))
	}
	return values
}

func reply(w http.ResponseWriter, body any) { _ = xml.NewEncoder(w).Encode(body) }

func refuse(w http.ResponseWriter, status int, code, message string) {
	type response struct {
		Code      string `xml:"Errors>Error>Code"`
		Message   string `xml:"Errors>Error>Message"`
		RequestID int64
	}
	w.WriteHeader(status)
	reply(w, response{code, message, time.Now().UnixNano()})
}
