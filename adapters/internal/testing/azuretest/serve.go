package azuretest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	pageSize  = 50
	readBurst = 250
)

type object = map[string]any

type reply struct {
	status     int
	body       any
	operation  string
	retryAfter int
	readsUsed  int
}

type request struct {
	*http.Request
	Call
	body []byte
}

// The SDK spells each kind in more than one way.
var kinds = []string{"virtualMachines", NIC, PublicIP, Disk, "deployments", "operations", "skus"}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.0000000-07:00") }

func refusal(failure *Error) reply {
	status := cmp.Or(failure.Status, http.StatusBadRequest)
	return reply{status: status, body: object{"error": failure}, retryAfter: failure.RetryAfter}
}

func (c *Cloud) ServeHTTP(writer http.ResponseWriter, incoming *http.Request) {
	body, _ := io.ReadAll(incoming.Body)
	c.mutex.Lock()
	answer := c.route(request{Request: incoming, body: body})
	text, _ := json.Marshal(answer.body)
	c.mutex.Unlock()

	header := writer.Header()
	header.Set("Content-Type", "application/json")
	// Without this the SDK waits half a minute between polls.
	header.Set("Retry-After-Ms", "50")
	header.Set("X-Ms-Ratelimit-Remaining-Subscription-Reads", strconv.Itoa(readBurst-answer.readsUsed))
	if answer.retryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(answer.retryAfter))
	}
	if answer.operation != "" {
		header.Set("Azure-AsyncOperation", answer.operation)
	}
	writer.WriteHeader(answer.status)
	if answer.body != nil {
		_, _ = writer.Write(text)
	}
}

func (c *Cloud) route(r request) reply {
	if strings.HasPrefix(r.URL.Path, "/metadata/identity/") {
		body := object{"error": "invalid_request", "error_description": "Identity not found"}
		return reply{status: http.StatusBadRequest, body: body}
	}
	if r.Header.Get("Authorization") != "Bearer "+token {
		return refusal(&Error{Status: http.StatusUnauthorized, Code: "AuthenticationFailed", Message: "No token."})
	}
	if r.URL.Query().Get("api-version") == "" {
		return refusal(&Error{Code: "MissingApiVersionParameter", Message: "The api-version is required."})
	}
	groupName, call := parse(r.Method, r.URL.Path)
	r.Call = call
	if groupName == "" {
		return c.serveSubscription(r)
	}
	for _, group := range c.groups {
		if strings.EqualFold(group.name, groupName) {
			return group.answer(r)
		}
	}
	return refusal(&Error{Status: http.StatusNotFound, Code: "ResourceGroupNotFound", Message: "No such group."})
}

// parse reads /subscriptions/S[/resourceGroups/G]/providers/NAMESPACE/KIND[/NAME[/VERB]].
func parse(method, path string) (group string, call Call) {
	scope, rest, _ := strings.Cut(path, "/providers/")
	if fields := strings.Split(scope, "/"); len(fields) == 5 {
		group = fields[4]
	}
	fields := append(strings.Split(strings.TrimSuffix(rest, "/"), "/"), "", "", "")
	kind, name, verb := fields[1], fields[2], fields[3]
	if index := slices.IndexFunc(kinds, func(each string) bool { return strings.EqualFold(each, kind) }); index >= 0 {
		kind = kinds[index]
	}
	switch {
	case verb == "providers":
		verb = "tag"
	case name == "" && group == "" && kind == "virtualMachines":
		verb = "survey"
	case name == "":
		verb = "list"
	case verb == "":
		verb = strings.ToLower(method)
	}
	return group, Call{verb + " " + kind, name}
}

func (g *Group) receive(call Call) *Error {
	g.advance()
	g.calls = append(g.calls, call)
	if g.refuse == nil {
		return nil
	}
	return g.refuse(call)
}

func (g *Group) answer(r request) (answer reply) {
	failure := g.receive(r.Call)
	if failure == nil || failure.TakesEffect {
		answer = g.serve(r)
	}
	if failure != nil {
		answer = refusal(failure)
	}
	answer.readsUsed = g.readsUsed
	return answer
}

// serveSubscription counts the call in each group, and lets each refuse it.
func (c *Cloud) serveSubscription(r request) reply {
	var vms []*VM
	for _, group := range c.groups {
		failure := group.receive(r.Call)
		if failure != nil {
			return refusal(failure)
		}
		vms = append(vms, inOrder(group.vms)...)
	}
	switch {
	case r.Action == "list skus":
		return page(r, sizes, describeSize)
	case r.Action == "survey virtualMachines" && r.URL.Query().Get("statusOnly") == "true":
		return page(r, vms, (*VM).describeStatus)
	}
	return notFound(r.URL.Path)
}

func (g *Group) serve(r request) reply {
	switch verb, kind, _ := strings.Cut(r.Action, " "); kind {
	case "virtualMachines":
		return g.serveVMs(verb, r)
	case NIC, PublicIP, Disk:
		return g.serveParts(verb, kind, r)
	case "deployments":
		return g.serveDeployments(verb, r)
	case "operations":
		return g.getOperation(r.Name)
	}
	return notFound(r.URL.Path)
}

// page goes on from the last name of the page before, so a deletion in between hides nothing else.
func page[T interface{ key() string }](r request, all []T, describe func(T) object) reply {
	query := r.URL.Query()
	all = slices.DeleteFunc(slices.Clone(all), func(each T) bool { return each.key() <= query.Get("$skiptoken") })
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(a.key(), b.key()) })
	value := []object{}
	for _, each := range all[:min(len(all), pageSize)] {
		value = append(value, describe(each))
	}
	body := object{"value": value}
	if len(all) > pageSize {
		query.Set("$skiptoken", all[pageSize-1].key())
		body["nextLink"] = "https://" + host + r.URL.Path + "?" + query.Encode()
	}
	return reply{status: http.StatusOK, body: body}
}
