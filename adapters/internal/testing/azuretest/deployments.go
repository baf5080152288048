package azuretest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

const (
	longestHistory = 800
	longestVMName  = 64
)

type deployment struct {
	name, state string
	began       time.Time
	failure     *Error
}

// order is what the stand-in reads of Ray's deployment.
type order struct {
	Template struct {
		Resources []struct {
			Properties struct{ EvictionPolicy string }
		}
	}
	Parameters struct {
		VMName, VMSize, Priority, EvictionPolicy struct{ Value string }
		VMCount                                  struct{ Value int }
		VMTags                                   struct{ Value map[string]string }
		ProvisionPublicIP                        struct{ Value bool }
		Zones                                    struct{ Value []string }
	}
}

// AddDeployment adds a record to the group's history. Its state is Running, Succeeded or Failed, and stays so.
func (g *Group) AddDeployment(name, state string) {
	defer g.lock()()
	g.deployments[name] = &deployment{name: name, state: state, began: time.Now()}
}

// Deployments returns the sorted names in the group's history.
func (g *Group) Deployments() []string {
	defer g.lock()()
	return slices.Sorted(maps.Keys(g.deployments))
}

func (g *Group) serveDeployments(verb string, r request) reply {
	record := g.deployments[r.Name]
	switch {
	case verb == "list":
		return page(r, inOrder(g.deployments), (*deployment).describe)
	case verb != "get" && record != nil && record.state == "Running":
		return refusal(&Error{Status: http.StatusConflict, Code: "DeploymentActive", Message: "It is still running."})
	case verb == "put":
		return g.deploy(r)
	case verb == "delete":
		delete(g.deployments, r.Name)
		return reply{status: http.StatusNoContent}
	case record == nil:
		return notFound(r.Name)
	}
	return reply{status: http.StatusOK, body: record.describe()}
}

// deploy makes the addresses and NICs at once. The VMs appear when the operation "put deployments" ends, and run or
// fail when "allocate virtualMachines" does.
func (g *Group) deploy(r request) reply {
	var body struct{ Properties order }
	err := json.Unmarshal(r.body, &body)
	if err != nil {
		return refusal(&Error{Code: "InvalidRequestContent", Message: err.Error()})
	}
	if len(g.deployments) >= longestHistory {
		message := "Creating the deployment would exceed the quota of '800'."
		return refusal(&Error{Status: http.StatusConflict, Code: "DeploymentQuotaExceeded", Message: message})
	}
	given := body.Properties.Parameters
	var nics []string
	for index := range given.VMCount.Value {
		nics = append(nics, g.addNetwork(given.VMName.Value, index, given.ProvisionPublicIP.Value))
	}
	record := &deployment{name: r.Name, state: "Running", began: time.Now()}
	g.deployments[r.Name] = record
	var vms []*VM
	g.begin(r.Action, 0, nil, func(ordered *Error) *Error {
		for index, nic := range nics {
			vm := body.Properties.vm(index, nic)
			if refused := cmp.Or(ordered, body.Properties.fault(vm)); refused != nil {
				g.parts[nic].reserved = true
				record.failure = deploymentFailed("BadRequest", object{"error": refused})
				continue
			}
			g.addVM(vm)
			vms = append(vms, vm)
		}
		return nil
	})
	answer := g.begin("allocate virtualMachines", http.StatusCreated, record.describe(), func(*Error) *Error {
		for _, vm := range vms {
			record.failure = cmp.Or(g.allocate(vm), record.failure)
		}
		record.state = "Succeeded"
		if record.failure != nil {
			record.state = "Failed"
		}
		return record.failure
	})
	g.operations[len(g.operations)-1].after = g.operations[len(g.operations)-2]
	return answer
}

func (o order) vm(index int, nic string) *VM {
	given := o.Parameters
	vm := &VM{
		Name: fmt.Sprint(given.VMName.Value, index), Size: given.VMSize.Value, Tags: given.VMTags.Value, NIC: nic,
		Provisioning: "Creating", Power: "starting",
	}
	if zones := given.Zones.Value; len(zones) > 0 {
		vm.Zone = zones[index%len(zones)]
	}
	if given.Priority.Value == "Spot" {
		vm.Eviction = cmp.Or(given.EvictionPolicy.Value, "Delete")
	}
	return vm
}

func (g *Group) allocate(vm *VM) *Error {
	if g.soldOut == nil || !g.soldOut(vm.Size, vm.Zone) {
		vm.Power, vm.Provisioning = "running", "Succeeded"
		return nil
	}
	vm.Power, vm.Provisioning, vm.Failure = "", "Failed", allocationFailed()
	return deploymentFailed("Conflict", object{"status": "Failed", "error": Error{
		Code: "ResourceDeploymentFailure", Message: "The operation ended in the state 'Failed'.",
		Details: []Error{*vm.Failure},
	}})
}

func (o order) fault(vm *VM) *Error {
	if len(vm.Name) > longestVMName {
		return &Error{Code: "InvalidParameter", Message: "The entity name is invalid according to its validation rule."}
	}
	for _, each := range o.Template.Resources {
		if vm.Eviction == "" && each.Properties.EvictionPolicy == "[parameters('evictionPolicy')]" {
			return &Error{Code: "InvalidParameter", Message: "Eviction policy can be set only on Azure Spot VMs."}
		}
	}
	return nil
}

func (d *deployment) key() string { return d.name }

func (d *deployment) describe() object {
	properties := object{"provisioningState": d.state, "timestamp": stamp(d.began)}
	if d.failure != nil {
		properties["error"] = d.failure
	}
	return object{"name": d.name, "properties": properties}
}
