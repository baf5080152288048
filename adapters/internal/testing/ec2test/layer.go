package ec2test

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Call is a request that reached the layer.
type Call struct {
	Action string
	Form   url.Values
	// Key is the access key that signed it, and Scope the region and the service, as in "us-west-2/ec2".
	Key, Scope string
}

// Fault is what happens to a call. The zero value lets it through.
type Fault struct {
	// Code, Message and Status make a refusal. Status defaults to 400.
	Code, Message string
	Status        int
	// Drop closes the connection without a reply.
	Drop bool
	// TakesEffect passes the call on to the backend before it is refused or dropped.
	TakesEffect bool
	// Grant limits the instances of a RunInstances. One whose MinCount is higher is refused.
	Grant int
	// Quota is how many instances may run in the account. A call that would pass it is refused whole.
	Quota int
	// Body is a reply to give in the backend's place.
	Body string
	// Rewrite edits the backend's reply.
	Rewrite *strings.Replacer
}

// Layer stands in front of a backend, and handles one call at a time.
type Layer struct {
	// URL is the endpoint.
	URL string

	t       testing.TB
	backend http.Handler
	mu      sync.Mutex
	calls   []Call
	fault   func(Call) Fault
	frozen  *[]Instance
	tokens  map[string]firstCall
	// products are the price list.
	products []Product
}

type firstCall struct {
	form  string
	reply *httptest.ResponseRecorder
}

// NewLayer serves on a free port of host until the test ends.
func NewLayer(t testing.TB, host string, backend http.Handler) *Layer {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	layer := &Layer{t: t, backend: backend, tokens: map[string]firstCall{}}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: layer}}
	server.Start()
	t.Cleanup(server.Close)
	layer.URL = server.URL
	return layer
}

// Inject has decide choose each later call's fault. Nil ends all faults.
func (l *Layer) Inject(decide func(Call) Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = decide
}

// Fail gives the next calls of one action a fault; a negative number of times means all of them.
func (l *Layer) Fail(action string, times int, fault Fault) {
	l.Inject(func(call Call) Fault {
		if call.Action != action || times == 0 {
			return Fault{}
		}
		times--
		return fault
	})
}

// Freeze makes reads show the present until thaw is called.
func (l *Layer) Freeze() (thaw func()) {
	set := func(to *[]Instance) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.frozen = to
	}
	present := l.Instances()
	set(&present)
	return func() { set(nil) }
}

// Calls returns the calls of one action so far.
func (l *Layer) Calls(action string) []Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.calls), func(each Call) bool { return each.Action != action })
}

// Instances returns the truth: all that the backend has, whatever the faults.
func (l *Layer) Instances() (all []Instance) {
	for form := (url.Values{}); ; {
		var page listing
		l.Do("DescribeInstances", form, &page)
		for _, each := range page.Reservations {
			all = append(all, each.Instances...)
		}
		if page.NextToken == "" {
			return all
		}
		form.Set("NextToken", page.NextToken)
	}
}

// Do calls the backend directly, as someone else in the account would, and decodes its reply into result.
func (l *Layer) Do(action string, form url.Values, result any) {
	l.t.Helper()
	form = maps.Clone(form)
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	authorization := "AWS4-HMAC-SHA256 Credential=test/20260101/" + Region + "/ec2/aws4_request, " +
		"SignedHeaders=host, Signature=0"
	answer := l.forward(form, authorization)
	if answer.Code != http.StatusOK {
		l.t.Fatalf("%s: %s", action, answer.Body)
	}
	if result != nil {
		if err := xml.Unmarshal(answer.Body.Bytes(), result); err != nil {
			l.t.Fatalf("%s: %v", action, err)
		}
	}
}

func (l *Layer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	authorization := r.Header.Get("Authorization")
	_, credential, _ := strings.Cut(authorization, "Credential=")
	credential, _, _ = strings.Cut(credential, "/aws4_request")
	key, dated, _ := strings.Cut(credential, "/")
	_, scope, _ := strings.Cut(dated, "/")
	call := Call{Action: r.FormValue("Action"), Form: r.Form, Key: key, Scope: scope}
	if r.Header.Get("X-Amz-Target") == "AWSPriceListService."+getProducts {
		call.Action, call.Form = getProducts, productQuery(r)
	}
	l.calls = append(l.calls, call)
	var fault Fault
	if l.fault != nil {
		fault = l.fault(call)
	}
	answer := httptest.NewRecorder()
	if fault.TakesEffect || fault.Code == "" && fault.Body == "" && !fault.Drop {
		answer = l.answer(call, authorization, fault)
	}
	switch {
	case fault.Drop:
		panic(http.ErrAbortHandler)
	case fault.Code != "" && call.Action == getProducts:
		refuseInJSON(w, cmp.Or(fault.Status, http.StatusBadRequest), fault.Code, fault.Message)
	case fault.Code != "":
		refuse(w, cmp.Or(fault.Status, http.StatusBadRequest), fault.Code, fault.Message)
	default:
		w.WriteHeader(answer.Code)
		_, _ = cmp.Or(fault.Rewrite, strings.NewReplacer()).WriteString(w, cmp.Or(fault.Body, answer.Body.String()))
	}
}

func (l *Layer) answer(call Call, authorization string, fault Fault) *httptest.ResponseRecorder {
	answer, grant := httptest.NewRecorder(), fault.Grant
	if call.Action == "DescribeInstances" && l.frozen != nil {
		describe(answer, call.Form, *l.frozen)
		return answer
	}
	if call.Action == getProducts {
		listProducts(answer, call.Form, l.products)
		return answer
	}
	token := call.Form.Get("ClientToken")
	if l.tokens[token].reply == nil && fault.Quota > 0 && l.exceeds(call, fault.Quota) {
		refuse(answer, http.StatusBadRequest, "VcpuLimitExceeded", "That is more than the account's vCPU limit allows.")
		return answer
	}
	if call.Action != "RunInstances" {
		return l.forward(call.Form, authorization)
	}
	if first, seen := l.tokens[token]; seen {
		if first.form == call.Form.Encode() {
			return first.reply
		}
		refuse(answer, http.StatusBadRequest, "IdempotentParameterMismatch",
			"Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
		return answer
	}
	if least, _ := strconv.Atoi(call.Form.Get("MinCount")); grant > 0 && grant < least {
		refuse(answer, http.StatusInternalServerError, "InsufficientInstanceCapacity", "Fewer than MinCount.")
		return answer
	}
	form := maps.Clone(call.Form)
	most, _ := strconv.Atoi(form.Get("MaxCount"))
	form.Set("MinCount", strconv.Itoa(min(most, cmp.Or(grant, most))))
	answer = l.forward(form, authorization)
	if answer.Code == http.StatusOK && token != "" {
		l.tokens[token] = firstCall{call.Form.Encode(), answer}
	}
	return answer
}

func (l *Layer) exceeds(call Call, quota int) bool {
	asked, _ := strconv.Atoi(call.Form.Get("MaxCount"))
	if call.Action == "StartInstances" {
		asked = len(List(call.Form, "InstanceId"))
	}
	return asked > 0 && l.Running()+asked > quota
}

// Running counts the instances of the whole account that run.
func (l *Layer) Running() int {
	return len(slices.DeleteFunc(l.Instances(), func(each Instance) bool { return each.State != "running" }))
}

func (l *Layer) forward(form url.Values, authorization string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", authorization)
	answer := httptest.NewRecorder()
	l.backend.ServeHTTP(answer, request)
	return answer
}
