package azuretest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// The kinds of parts.
const (
	NIC      = "networkInterfaces"
	PublicIP = "publicIPAddresses"
	Disk     = "disks"
)

var inUseCodes = map[string]string{
	NIC: "NicInUse", PublicIP: "PublicIPAddressCannotBeDeleted", Disk: "OperationNotAllowed",
}

// Part is a resource that a VM uses, and that stays when the VM goes.
type Part struct {
	Kind, Name string
	// FromImage is set for a disk that was made with its VM.
	FromImage bool

	group *Group
	tags  map[string]string
	// user is the VM of a NIC or a disk, or the NIC of an address.
	user, address, publicIP string
	reserved, deleting      bool
}

// AddPart adds a part that nothing uses.
func (g *Group) AddPart(part Part) {
	defer g.lock()()
	g.addPart(&part)
}

// RemovePart makes a part vanish, even if it is in use.
func (g *Group) RemovePart(name string) {
	defer g.lock()()
	g.removePart(g.parts[name])
}

// EndReservations stands for the 180 seconds for which the NIC of a VM that was refused cannot be deleted.
func (g *Group) EndReservations() {
	defer g.lock()()
	for _, each := range g.parts {
		each.reserved = false
	}
}

func (g *Group) addPart(part *Part) {
	serial := g.cloud.next()
	part.group, part.tags = g, map[string]string{}
	part.address = fmt.Sprintf("10.221.%d.%d", serial/250, serial%250+4)
	g.parts[part.Name] = part
}

func (g *Group) removePart(part *Part) {
	delete(g.parts, part.Name)
	if address := g.parts[part.publicIP]; address != nil {
		address.user = ""
	}
}

// addNetwork returns the name of the NIC.
func (g *Group) addNetwork(deployment string, index int, public bool) string {
	nic := &Part{Kind: NIC, Name: fmt.Sprint(deployment, "-nic", index)}
	if public {
		nic.Name, nic.publicIP = fmt.Sprint(deployment, "-nic-public", index), fmt.Sprint(deployment, "-ip", index)
		g.addPart(&Part{Kind: PublicIP, Name: nic.publicIP, user: nic.Name})
	}
	g.addPart(nic)
	return nic.Name
}

func (g *Group) serveParts(verb, kind string, r request) reply {
	part := g.parts[r.Name]
	switch {
	case verb == "list":
		parts := slices.DeleteFunc(inOrder(g.parts), func(each *Part) bool { return each.Kind != kind })
		return page(r, parts, (*Part).describe)
	case part == nil && verb == "delete":
		return reply{status: http.StatusNoContent}
	case part == nil:
		return notFound(r.Name)
	case verb == "get":
		return reply{status: http.StatusOK, body: part.describe()}
	case verb == "tag":
		var change struct {
			Properties struct{ Tags map[string]string }
		}
		_ = json.Unmarshal(r.body, &change)
		maps.Copy(part.tags, change.Properties.Tags)
		return reply{status: http.StatusOK, body: object{"properties": object{"tags": part.tags}}}
	case verb == "delete":
		return g.deletePart(part, r)
	}
	return notFound(r.URL.Path)
}

func (g *Group) deletePart(part *Part, r request) reply {
	if part.reserved {
		return refusal(&Error{Code: "NicReservedForAnotherVm", Message: "The NIC is reserved for 180 seconds."})
	}
	if part.user != "" {
		return refusal(&Error{Code: inUseCodes[part.Kind], Message: part.Name + " is used by " + part.user})
	}
	part.deleting = true
	return g.begin(r.Action, http.StatusAccepted, nil, func(ordered *Error) *Error {
		part.deleting = false
		if ordered == nil {
			g.removePart(part)
		}
		return ordered
	})
}

func (g *Group) reference(kind, name string) object {
	if kind == Disk {
		return object{"id": g.id("Microsoft.Compute/"+kind, name)}
	}
	return object{"id": g.id("Microsoft.Network/"+kind, name)}
}

func (p *Part) key() string { return p.Name }

func (p *Part) describe() object {
	g := p.group
	properties := object{"provisioningState": "Succeeded"}
	if p.deleting {
		properties["provisioningState"] = "Deleting"
	}
	described := g.reference(p.Kind, p.Name)
	described["name"], described["tags"], described["properties"] = p.Name, p.tags, properties
	switch p.Kind {
	case NIC:
		configuration := object{"privateIPAddress": p.address}
		if g.parts[p.publicIP] != nil {
			configuration["publicIPAddress"] = g.reference(PublicIP, p.publicIP)
		}
		properties["ipConfigurations"] = []object{{"properties": configuration}}
		if p.user != "" {
			properties["virtualMachine"] = object{"id": g.id(vmKind, p.user)}
		}
	case PublicIP:
		properties["ipAddress"] = "192.0.2.1"
		if p.user != "" {
			properties["ipConfiguration"] = g.reference(NIC, p.user+"/ipConfigurations/first")
		}
	case Disk:
		properties["creationData"] = object{"createOption": "Empty"}
		if p.FromImage {
			properties["creationData"] = object{"createOption": "FromImage"}
		}
		if p.user != "" {
			described["managedBy"] = g.id(vmKind, p.user)
		}
	}
	return described
}
