package gcptest

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Node is a VM or a TPU.
type Node struct {
	// Name is the short one, also for a TPU. State is the API's word, such as RUNNING or READY.
	Name, State string
	TPU, Spot   bool
	Labels      map[string]string
	// Addresses has one for each host.
	Addresses []string
	// Body is that of the request that made it.
	Body map[string]any
	// QueuedResource is the short name of the request that a TPU came from.
	QueuedResource string

	id, labelWrites int
	started         time.Time
}

// Call is a request that a project has received.
type Call struct {
	Method Method
	// Name is that of the node, the operation or the queued resource.
	Name  string
	Query url.Values
	Body  map[string]any

	fault Fault
}

// Project holds VMs and TPUs, in one zone.
type Project struct {
	ID string

	mutex       sync.Mutex
	nodes       []*Node
	operations  map[string]*operation
	preemptions []object
	calls       []Call
	inject      func(Call) Fault
	addresses   []string
	tpuQuota    int
	// frozen is what listings show, if they lag.
	frozen []*Node
	serial int
}

// Provider returns the keys of a cluster file's provider section that lead to the project, as YAML in flow style.
func (p *Project) Provider() string {
	return fmt.Sprintf("project_id: %s, region: us-central2, availability_zone: %s, "+
		"gcp_credentials: {type: credentials_token, credentials: %s}", p.ID, Zone, Token)
}

// TPUName returns the full name of a TPU, which is its id in Ray.
func (p *Project) TPUName(name string) string { return p.location() + "/nodes/" + name }

func (p *Project) location() string { return "projects/" + p.ID + "/locations/" + Zone }

// Add puts in a node without any request. It gets an address if it has none.
func (p *Project) Add(node Node) {
	defer p.lock()()
	p.add(&node, 1)
}

// Nodes returns the present ones, whatever listings show.
func (p *Project) Nodes() (nodes []Node) {
	defer p.lock()()
	for _, each := range p.nodes {
		nodes = append(nodes, *each)
	}
	return nodes
}

// Node returns one by its short or full name. Its State is empty if there is none.
func (p *Project) Node(name string) Node {
	defer p.lock()()
	return *cmp.Or(p.find(name), &Node{})
}

// SetState changes a node's state, as someone else might.
func (p *Project) SetState(name, state string) {
	defer p.lock()()
	p.find(name).State = state
}

// SetLabel changes a label, and with it the fingerprint, as someone else might.
func (p *Project) SetLabel(name, key, value string) {
	defer p.lock()()
	node := p.find(name)
	labels := maps.Clone(node.Labels)
	labels[key] = value
	node.relabel(labels)
}

// Remove makes a node vanish at once.
func (p *Project) Remove(name string) {
	defer p.lock()()
	p.remove(p.find(name))
}

// Preempt takes a node back. It stays in the project.
func (p *Project) Preempt(name string) {
	defer p.lock()()
	node := p.find(name)
	if node.TPU {
		node.State = "PREEMPTED"
		return
	}
	node.State = "TERMINATED"
	p.preemptions = append(p.preemptions, object{
		"operationType": "compute.instances.preempted", "status": "DONE",
		"targetId": strconv.Itoa(node.id), "insertTime": computeTime(time.Now()),
	})
}

// UseAddresses gives these to the next hosts that are made.
func (p *Project) UseAddresses(addresses ...string) {
	defer p.lock()()
	p.addresses = addresses
}

// SetTPUQuota limits the number of TPUs in any state. 0 is no limit.
func (p *Project) SetTPUQuota(nodes int) {
	defer p.lock()()
	p.tpuQuota = nodes
}

// Lag makes listings show the present until catchUp is called.
func (p *Project) Lag() (catchUp func()) {
	defer p.lock()()
	p.frozen = []*Node{}
	for _, each := range p.nodes {
		p.frozen = append(p.frozen, new(*each))
	}
	return func() {
		defer p.lock()()
		p.frozen = nil
	}
}

// Calls returns the requests of one kind so far, refused ones too.
func (p *Project) Calls(method Method) []Call {
	defer p.lock()()
	return slices.DeleteFunc(slices.Clone(p.calls), func(each Call) bool { return each.Method != method })
}

// lock also ends the operations that are due, so that they need no goroutine.
func (p *Project) lock() (unlock func()) {
	p.mutex.Lock()
	p.settle()
	return p.mutex.Unlock
}

func (p *Project) serve(call Call, handle handler) any {
	p.mutex.Lock()
	p.calls = append(p.calls, call)
	inject := p.inject
	p.mutex.Unlock()
	if inject != nil {
		call.fault = inject(call)
	}
	if call.fault.Status != 0 && !call.fault.Later {
		return call.fault
	}
	defer p.lock()()
	return handle(p, call)
}

func (p *Project) add(node *Node, hosts int) {
	p.serial++
	node.id, node.started = p.serial, time.Now()
	for len(node.Addresses) < hosts {
		node.Addresses = append(node.Addresses, p.nextAddress())
	}
	p.nodes = append(p.nodes, node)
}

func (p *Project) nextAddress() string {
	if len(p.addresses) > 0 {
		address := p.addresses[0]
		p.addresses = p.addresses[1:]
		return address
	}
	p.serial++
	return fmt.Sprintf("10.128.%d.%d", p.serial/250, p.serial%250+2)
}

func (p *Project) find(name string) *Node {
	for _, each := range p.nodes {
		if each.Name == name || each.TPU && p.TPUName(each.Name) == name {
			return each
		}
	}
	return nil
}

func (p *Project) remove(node *Node) {
	p.nodes = slices.DeleteFunc(p.nodes, func(each *Node) bool { return each == node })
}

func (p *Project) listed(tpus bool) []*Node {
	nodes := p.nodes
	if p.frozen != nil {
		nodes = p.frozen
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(each *Node) bool { return each.TPU != tpus })
}

// relabel replaces the map, because copies of the node share the old one.
func (n *Node) relabel(labels map[string]string) {
	n.Labels = labels
	n.labelWrites++
}

// withNode makes a handler of one that needs the named VM or TPU.
func withNode(tpu bool, handle func(*Project, Call, *Node) any) handler {
	return func(p *Project, call Call) any {
		node := p.find(call.Name)
		if node == nil || node.TPU != tpu {
			return notFound(call.Name)
		}
		return handle(p, call, node)
	}
}

// page leaves the key out if there are no items, as both APIs do.
func page(call Call, key string, items []object, size int) object {
	first, _ := strconv.Atoi(call.Query.Get("pageToken"))
	first = min(first, len(items))
	end := min(first+size, len(items))
	answer := object{}
	if end > first {
		answer[key] = items[first:end]
	}
	if end < len(items) {
		answer["nextPageToken"] = strconv.Itoa(end)
	}
	return answer
}
