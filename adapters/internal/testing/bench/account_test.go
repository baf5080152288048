//go:build bench

package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
)

// shownAfterEnd is how many terminated instances stay listed. EC2 shows them for about an hour.
const shownAfterEnd = 1000

// An account stands in for EC2 at scale. Its instances have all the fields that EC2 gives, since decoding
// them is the cost of a listing, and each joins the GCS as it is launched.
type account struct {
	sync.Mutex
	gcs      *fakegcs.Server
	template string
	dice     *rand.Rand
	// listed is sorted by id. living and ended point into it, the latter in the order of their ending.
	listed, living, ended []*machine
	launched              int
	byID                  map[string]*machine
	// calls counts the requests by their action.
	calls map[string]int
	// host, if set, gives the address of the nth instance, which then joins only once it is tagged as set up.
	host func(n int) string
}

type machine struct {
	id, ip, launch, rayID string
	born                  time.Time
	// kind and status are the values of Ray's tags.
	kind, status string
	xml          string
}

func openAccount(t *testing.T, gcs *fakegcs.Server, workers int) *account {
	template := strings.ReplaceAll(string(must(os.ReadFile("testdata/instance.xml"))), "\n", "")
	a := &account{
		gcs: gcs, template: template, dice: rand.New(rand.NewPCG(1, 1)),
		byID: map[string]*machine{}, calls: map[string]int{},
	}
	for n := range workers {
		// They are from launches of 100, which the daemon's log does not have.
		a.launch(fmt.Sprintf("00000000-0000-4000-8000-%012x", 1+n/100))
	}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	ec2test.SetEnvironment(t, server.URL)
	return a
}

func (a *account) launch(token string) *machine {
	a.launched++
	n := a.launched
	m := &machine{id: fmt.Sprintf("i-%017x", n), ip: fmt.Sprintf("127.%d.%d.%d", 1+n>>16, n>>8&255, n&255), launch: token, born: time.Now()}
	m.kind, m.status = "worker", "uninitialized"
	if a.host == nil {
		a.setStatus(m, "up-to-date")
	} else {
		m.ip = a.host(n)
		a.describe(m, "running", "")
	}
	a.listed, a.living, a.byID[m.id] = append(a.listed, m), append(a.living, m), m
	return m
}

// listHead must come before any launch.
func (a *account) listHead(ip string) {
	head := &machine{id: fmt.Sprintf("i-%017x", 0), ip: ip, born: time.Now(), kind: "head", status: "up-to-date"}
	a.describe(head, "running", "")
	a.listed = append(a.listed, head)
}

func (a *account) setStatus(m *machine, status string) {
	m.status = status
	a.describe(m, "running", "")
	if status == "up-to-date" && m.rayID == "" {
		m.rayID = a.gcs.SetNode(fakegcs.Worker("worker", m.id, m.ip))
	}
}

func (a *account) describe(m *machine, state, reason string) {
	m.xml = strings.NewReplacer("$id", m.id, "$ip", m.ip, "$state", state, "$reason", reason, "$kind", m.kind, "$status", m.status,
		"$launched", m.born.UTC().Format(time.RFC3339), "$launch", m.launch).Replace(a.template)
}

// preempt takes a spot instance away.
func (a *account) preempt() {
	a.Lock()
	defer a.Unlock()
	a.end(a.living[a.dice.IntN(len(a.living))], "Server.SpotInstanceTermination")
}

func (a *account) end(m *machine, code string) {
	a.gcs.Kill(m.rayID)
	delete(a.byID, m.id)
	a.describe(m, "terminated", "<stateReason><code>"+code+"</code></stateReason>")
	a.living, a.ended = without(a.living, m), append(a.ended, m)
	if len(a.ended) > shownAfterEnd {
		a.listed, a.ended = without(a.listed, a.ended[0]), a.ended[1:]
	}
}

func without(machines []*machine, m *machine) []*machine {
	return slices.DeleteFunc(machines, func(each *machine) bool { return each == m })
}

func (a *account) counts() (living, launched int) {
	a.Lock()
	defer a.Unlock()
	return len(a.living), a.launched
}

func (a *account) newest() string {
	a.Lock()
	defer a.Unlock()
	return a.living[len(a.living)-1].id
}

func (a *account) requests() map[string]int {
	a.Lock()
	defer a.Unlock()
	return maps.Clone(a.calls)
}

// named returns the living instances in one of a request's lists.
func (a *account) named(r *http.Request, list string) (machines []*machine) {
	for _, id := range ec2test.List(r.Form, list) {
		if m := a.byID[id]; m != nil {
			machines = append(machines, m)
		}
	}
	return machines
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffered := bufio.NewWriterSize(w, 128<<10)
	for _, part := range a.answer(r) {
		_, _ = buffered.WriteString(part)
	}
	_ = buffered.Flush()
}

func (a *account) answer(r *http.Request) (parts []string) {
	a.Lock()
	defer a.Unlock()
	// The price list, which has no actions, gets the same address.
	a.calls[cmp.Or(r.FormValue("Action"), "GetProducts")]++
	switch r.FormValue("Action") {
	case "DescribeInstances":
		page, next := a.page(r)
		parts = append(parts, "<reservationSet><item><instancesSet>")
		for _, m := range page {
			parts = append(parts, m.xml)
		}
		parts = append(parts, "</instancesSet></item></reservationSet><nextToken>"+next+"</nextToken>")
	case "RunInstances":
		parts = append(parts, "<instancesSet>")
		for range must(strconv.Atoi(r.FormValue("MaxCount"))) {
			parts = append(parts, a.launch(r.FormValue("ClientToken")).xml)
		}
		parts = append(parts, "</instancesSet>")
	case "TerminateInstances":
		for _, m := range a.named(r, "InstanceId") {
			a.end(m, "Client.UserInitiatedShutdown")
		}
	case "CreateTags":
		for n := 1; r.Form.Has(fmt.Sprintf("Tag.%d.Key", n)); n++ {
			if r.FormValue(fmt.Sprintf("Tag.%d.Key", n)) == "ray-node-status" {
				for _, m := range a.named(r, "ResourceId") {
					a.setStatus(m, r.FormValue(fmt.Sprintf("Tag.%d.Value", n)))
				}
			}
		}
	case "DescribeInstanceTypes":
		parts = append(parts, "<instanceTypeSet><item><instanceType>m5.2xlarge</instanceType></item></instanceTypeSet>")
	}
	return slices.Concat([]string{"<Response>"}, parts, []string{"</Response>"})
}

// page knows the two filters that narrow a listing: by instance and by launch.
func (a *account) page(r *http.Request) (page []*machine, next string) {
	values := ec2test.List(r.Form, "Filter.1.Value")
	all := r.FormValue("Filter.1.Name") == "tag:ray-cluster-name"
	from, _ := slices.BinarySearchFunc(a.listed, r.FormValue("NextToken"), func(m *machine, id string) int { return cmp.Compare(m.id, id) })
	size := must(strconv.Atoi(r.FormValue("MaxResults")))
	for _, m := range a.listed[from:] {
		if len(page) == size {
			return page, m.id
		}
		if all || slices.Contains(values, m.id) || slices.Contains(values, m.launch) {
			page = append(page, m)
		}
	}
	return page, ""
}
