package gcptest

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

var pacific = time.FixedZone("", -8*60*60)

func (c *Cloud) routeCompute() {
	const zone = " compute.googleapis.com/compute/v1/projects/{project}/zones/{zone}"
	const vm = zone + "/instances/{name}"
	c.route("POST"+zone+"/instances", InsertVM, (*Project).insertVM)
	c.route("GET"+zone+"/instances", ListVMs, (*Project).listVMs)
	c.route("GET"+vm, GetVM, withNode(false, func(_ *Project, _ Call, vm *Node) any { return describeVM(vm) }))
	c.route("DELETE"+vm, DeleteVM, withNode(false, (*Project).deleteVM))
	c.route("POST"+vm+"/setLabels", LabelVM, withNode(false, (*Project).labelVM))
	c.route("POST"+vm+"/stop", StopVM, withNode(false, (*Project).stopVM))
	c.route("POST"+vm+"/start", StartVM, withNode(false, startFrom("TERMINATED")))
	c.route("POST"+vm+"/resume", ResumeVM, withNode(false, startFrom("SUSPENDED")))
	c.route("GET"+zone+"/operations/{name}", PollVM, (*Project).poll)
	c.route("GET"+zone+"/operations", ListVMOperations, func(p *Project, call Call) any {
		return listPage(call, p.preemptions)
	})
}

func (p *Project) insertVM(call Call) any {
	labels, refusal := p.checkNew(call)
	if refusal != nil {
		return *refusal
	}
	if !strings.Contains(text(call.Body["machineType"]), "/machineTypes/") {
		return invalid("Invalid value for field 'resource.machineType'. The URL is malformed.")
	}
	scheduling := field(call.Body, "scheduling")
	vm := &Node{
		Name: call.Name, State: "PROVISIONING", Labels: labels, Body: call.Body,
		Spot: scheduling["preemptible"] == true || scheduling["provisioningModel"] == "SPOT",
	}
	hosts := 1
	if call.fault.Later {
		hosts = 0
	}
	p.add(vm, hosts)
	return p.begin(call, vm, func() { vm.State = "RUNNING" }, func() { p.remove(vm) })
}

func (p *Project) listVMs(call Call) any {
	var items []object
	for _, vm := range p.listed(false) {
		items = append(items, describeVM(vm))
	}
	return listPage(call, items)
}

func (p *Project) deleteVM(call Call, vm *Node) any {
	through := "STOPPING"
	if vm.State == "TERMINATED" {
		through = vm.State
	}
	return p.change(call, vm, through, func() { p.remove(vm) })
}

func (p *Project) labelVM(call Call, vm *Node) any {
	if call.Body["labelFingerprint"] != fingerprint(vm) {
		message := "Labels fingerprint either invalid or resource labels have changed"
		return Fault{Status: http.StatusPreconditionFailed, Code: "conditionNotMet", Message: message}
	}
	return p.label(call, vm)
}

func (p *Project) label(call Call, node *Node) any {
	labels, refusal := checkLabels(call)
	if refusal != nil {
		return *refusal
	}
	return p.begin(call, node, func() { node.relabel(labels) }, func() {})
}

func (p *Project) stopVM(call Call, vm *Node) any {
	disks, _ := vm.Body["disks"].([]any)
	for _, each := range disks {
		disk, _ := each.(object)
		if disk["type"] == "SCRATCH" && !call.Query.Has("discardLocalSsd") {
			return invalid("VM has a Local SSD attached but an undefined value for `discard-local-ssd`.")
		}
	}
	return p.change(call, vm, "STOPPING", func() { vm.State = "TERMINATED" })
}

func startFrom(state string) func(*Project, Call, *Node) any {
	return func(p *Project, call Call, vm *Node) any {
		if vm.State != state {
			message := "The resource '" + vm.Name + "' is not ready"
			return Fault{Status: http.StatusBadRequest, Code: "resourceNotReady", Message: message}
		}
		return p.change(call, vm, "STAGING", func() { vm.State, vm.started = "RUNNING", time.Now() })
	}
}

func describeVM(vm *Node) object {
	network := object{"name": "nic0"}
	if len(vm.Addresses) > 0 {
		network["networkIP"] = vm.Addresses[0]
	}
	answer := object{
		"id": strconv.Itoa(vm.id), "name": vm.Name, "status": vm.State, "labelFingerprint": fingerprint(vm),
		"networkInterfaces": []object{network}, "scheduling": object{"preemptible": vm.Spot},
		"lastStartTimestamp": computeTime(vm.started),
	}
	if len(vm.Labels) > 0 {
		answer["labels"] = vm.Labels
	}
	for _, key := range []string{"machineType", "disks"} {
		if vm.Body[key] != nil {
			answer[key] = vm.Body[key]
		}
	}
	return answer
}

func fingerprint(vm *Node) string { return "fingerprint" + strconv.Itoa(vm.labelWrites) }

func computeTime(moment time.Time) string {
	return moment.In(pacific).Format("2006-01-02T15:04:05.000-07:00")
}
