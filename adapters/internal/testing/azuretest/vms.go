package azuretest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"
)

const (
	vmKind = "Microsoft.Compute/virtualMachines"
	// Compute allows a VM this many updates at once. After them it allows four a minute, and the stand-in sixty.
	updateBurst = 12
	// Azure cuts the VM's name to fit a disk's into 80 characters.
	longestNameInDisk = 38
)

// VM is a virtual machine.
type VM struct {
	Name, Size, Zone string
	Tags             map[string]string
	// Eviction is the policy of a spot VM, Delete or Deallocate, and empty for a regular one.
	Eviction string
	// Power and Provisioning default to running and Succeeded. Failure is the cause of the state Failed.
	Power, Provisioning string
	Failure             *Error
	// SurveyedPower, if set, is the outdated state that listings of the subscription show.
	SurveyedPower string
	// NIC and Disks are names of parts. The first disk has the system.
	NIC   string
	Disks []string

	group      *Group
	created    time.Time
	updates    int
	nextUpdate time.Time
}

// AddVM adds what a deployment of this name makes for one VM, and returns the VM's name.
func (g *Group) AddVM(deployment string, index int, vm VM) string {
	defer g.lock()()
	vm.Name, vm.NIC = fmt.Sprint(deployment, index), g.addNetwork(deployment, index, true)
	g.addVM(&vm)
	return vm.Name
}

// VMs returns copies, sorted by name.
func (g *Group) VMs() []VM {
	defer g.lock()()
	var copies []VM
	for _, each := range inOrder(g.vms) {
		copies = append(copies, *each)
		copies[len(copies)-1].Tags = maps.Clone(each.Tags)
	}
	return copies
}

// Change edits a VM, as somebody else or Azure itself might.
func (g *Group) Change(name string, change func(*VM)) {
	defer g.lock()()
	change(g.vms[name])
}

// Lag keeps the group's listings of VMs as they are now, until catchUp is called.
func (g *Group) Lag() (catchUp func()) {
	defer g.lock()()
	g.lagging = []*VM{}
	for _, each := range g.vms {
		g.lagging = append(g.lagging, new(*each))
	}
	return func() {
		defer g.lock()()
		g.lagging = nil
	}
}

// Evict takes a spot VM back, by its policy. Its parts stay.
func (g *Group) Evict(name string) {
	defer g.lock()()
	if vm := g.vms[name]; vm.Eviction == "Deallocate" {
		vm.Power = "deallocated"
	} else {
		g.removeVM(vm)
	}
}

func (g *Group) addVM(vm *VM) {
	if g.vms[vm.Name] != nil {
		g.t.Errorf("a deployment has overwritten the VM %s", vm.Name)
	}
	vm.group, vm.created, vm.Tags = g, time.Now(), maps.Clone(vm.Tags)
	vm.Power, vm.Provisioning = cmp.Or(vm.Power, "running"), cmp.Or(vm.Provisioning, "Succeeded")
	disk := fmt.Sprintf("%.*s_OsDisk_1_%032x", longestNameInDisk, vm.Name, g.cloud.next())
	g.addPart(&Part{Kind: Disk, Name: disk, FromImage: true})
	vm.Disks = append([]string{disk}, vm.Disks...)
	g.vms[vm.Name] = vm
	g.setUser(vm, vm.Name)
}

func (g *Group) removeVM(vm *VM) {
	delete(g.vms, vm.Name)
	g.setUser(vm, "")
}

func (g *Group) setUser(vm *VM, user string) {
	for _, name := range append([]string{vm.NIC}, vm.Disks...) {
		if part := g.parts[name]; part != nil {
			part.user = user
		}
	}
}

func (g *Group) serveVMs(verb string, r request) reply {
	vm := g.vms[r.Name]
	switch {
	case verb == "list" && g.lagging != nil:
		return page(r, g.lagging, (*VM).describe)
	case verb == "list":
		return page(r, inOrder(g.vms), (*VM).describe)
	case vm == nil && verb == "delete":
		return reply{status: http.StatusNoContent}
	case vm == nil:
		return notFound(r.Name)
	case verb == "get":
		return reply{status: http.StatusOK, body: vm.describe()}
	case verb == "instanceView":
		return reply{status: http.StatusOK, body: vm.instanceView()}
	case verb == "delete":
		return vm.begin(r, "Deleting", vm.Power, func() { g.removeVM(vm) })
	case vm.Provisioning == "Deleting":
		return refusal(&Error{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: "It is going."})
	case verb == "deallocate":
		return vm.begin(r, "Updating", "deallocating", func() { vm.Power = "deallocated" })
	case !vm.allowsUpdate():
		return refusal(Throttled(1))
	case verb == "start":
		return vm.begin(r, "Updating", "starting", func() { vm.Power = "running" })
	case verb == "patch":
		var update struct{ Tags map[string]string }
		_ = json.Unmarshal(r.body, &update)
		vm.Tags = update.Tags
		answer := vm.begin(r, "Updating", vm.Power, func() {})
		answer.status, answer.body = http.StatusOK, vm.describe()
		return answer
	}
	return notFound(r.URL.Path)
}

func (vm *VM) allowsUpdate() bool {
	if vm.updates >= updateBurst && time.Now().Before(vm.nextUpdate) {
		return false
	}
	vm.updates++
	vm.nextUpdate = time.Now().Add(time.Second)
	return true
}

func (vm *VM) begin(r request, provisioning, power string, succeed func()) reply {
	earlierPower := vm.Power
	vm.Provisioning, vm.Power, vm.Failure = provisioning, power, nil
	return vm.group.begin(r.Action, http.StatusAccepted, nil, func(ordered *Error) *Error {
		if ordered != nil {
			vm.Provisioning, vm.Power, vm.Failure = "Failed", earlierPower, ordered
			return ordered
		}
		if vm.Provisioning == provisioning {
			vm.Provisioning = "Succeeded"
		}
		succeed()
		return nil
	})
}

func (vm *VM) key() string { return vm.group.name + "/" + vm.Name }

// describe has no power state, like the real one.
func (vm *VM) describe() object {
	g := vm.group
	var disks []object
	for _, name := range vm.Disks {
		option := "Attach"
		if part := g.parts[name]; part != nil && part.FromImage {
			option = "FromImage"
		}
		disks = append(disks, object{"name": name, "createOption": option, "managedDisk": g.reference(Disk, name)})
	}
	properties := object{
		"provisioningState": vm.Provisioning, "timeCreated": stamp(vm.created),
		"hardwareProfile": object{"vmSize": vm.Size},
		"storageProfile":  object{"osDisk": disks[0], "dataDisks": disks[1:]},
	}
	if vm.NIC != "" {
		properties["networkProfile"] = object{"networkInterfaces": []object{g.reference(NIC, vm.NIC)}}
	}
	if vm.Eviction != "" {
		properties["priority"], properties["evictionPolicy"] = "Spot", vm.Eviction
	}
	described := object{"id": g.id(vmKind, vm.Name), "name": vm.Name, "location": location, "properties": properties}
	if vm.Tags != nil {
		described["tags"] = vm.Tags
	}
	return described
}

// describeStatus has the group in capitals, as listings of a subscription do.
func (vm *VM) describeStatus() object {
	id := strings.Replace(vm.group.id(vmKind, vm.Name), vm.group.name, strings.ToUpper(vm.group.name), 1)
	shown := *vm
	shown.Power = cmp.Or(vm.SurveyedPower, vm.Power)
	return object{"id": id, "name": vm.Name, "properties": object{"instanceView": shown.instanceView()}}
}

func (vm *VM) instanceView() object {
	status := object{"code": "ProvisioningState/" + strings.ToLower(vm.Provisioning)}
	if vm.Failure != nil {
		status = object{"code": "ProvisioningState/failed/" + vm.Failure.Code, "message": vm.Failure.Message}
	}
	statuses := []object{status}
	if vm.Power != "" {
		statuses = append(statuses, object{"code": "PowerState/" + vm.Power})
	}
	return object{"statuses": statuses}
}
