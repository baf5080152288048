package azuretest

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// Group is a resource group, with faults of its own.
type Group struct {
	cloud       *Cloud
	t           testing.TB
	name        string
	vms         map[string]*VM
	lagging     []*VM
	parts       map[string]*Part
	deployments map[string]*deployment
	operations  []*operation
	readsUsed   int
	calls       []Call
	refuse      func(Call) *Error
	soldOut     func(size, zone string) bool
	held        map[string]bool
	doomed      map[string]*Error
}

// Call is a request. Its Action is a verb and a kind, such as "list virtualMachines", "get networkInterfaces",
// "put deployments" or "deallocate virtualMachines". A listing of the subscription is "survey virtualMachines".
type Call struct{ Action, Name string }

// Section returns the keys that `ray up` leaves under `provider`, but for the type.
func (g *Group) Section() map[string]any {
	return map[string]any{
		"location": location, "resource_group": g.name, "subscription_id": subscription, "unique_id": UniqueID,
		"msi":    g.id("Microsoft.ManagedIdentity/userAssignedIdentities", "ray-msi"),
		"nsg":    g.id("Microsoft.Network/networkSecurityGroups", "ray-nsg"),
		"subnet": g.id("Microsoft.Network/virtualNetworks", "ray-vnet/subnets/ray-subnet"),
	}
}

// Refuse answers each call for which the function returns an error with that error. Nil ends it.
// The function must not call the group.
func (g *Group) Refuse(refuse func(Call) *Error) {
	defer g.lock()()
	g.refuse = refuse
}

// SellOut makes allocations fail where the function says so, which leaves VMs in the state Failed.
func (g *Group) SellOut(soldOut func(size, zone string) bool) {
	defer g.lock()()
	g.soldOut = soldOut
}

// FailNext makes the next operation of an action fail, some time after it has been accepted.
func (g *Group) FailNext(action string, failure Error) {
	defer g.lock()()
	g.doomed[action] = &failure
}

// Hold keeps the operations of an action running until they are released.
func (g *Group) Hold(action string) (release func()) {
	defer g.lock()()
	g.held[action] = true
	return func() {
		defer g.lock()()
		delete(g.held, action)
	}
}

// UseReads has replies say that so many of ARM's burst of 250 reads are used up.
func (g *Group) UseReads(count int) {
	defer g.lock()()
	g.readsUsed = count
}

// Calls returns the calls so far, with those that were refused.
func (g *Group) Calls() []Call {
	defer g.lock()()
	return slices.Clone(g.calls)
}

// Count is the number of calls so far with this action.
func (g *Group) Count(action string) int {
	return len(slices.DeleteFunc(g.Calls(), func(each Call) bool { return each.Action != action }))
}

// Resources returns the sorted names of all VMs, NICs, public addresses and disks.
func (g *Group) Resources() []string {
	defer g.lock()()
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.vms)), maps.Keys(g.parts))
	slices.Sort(names)
	return names
}

// lock also brings the group up to the present.
func (g *Group) lock() (unlock func()) {
	g.cloud.mutex.Lock()
	g.advance()
	return g.cloud.mutex.Unlock
}

func (g *Group) id(kind, name string) string {
	return fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/%s/%s", subscription, g.name, kind, name)
}

func inOrder[T any](byName map[string]*T) []*T {
	var values []*T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}
