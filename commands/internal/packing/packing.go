// Package packing finds a cheap set of nodes that holds the waiting work. It buys and releases whole units: a node, or
// all hosts of a replica.
//
// It makes several greedy attempts, tidies each, and keeps the best by one objective. The search is not exhaustive:
// brute_test.go counts how often it misses the best plan. Effort is counted in fits tried, never in time, and every
// product that feeds a sum is rounded explicitly, so that each machine finds the same answer.
package packing

import "github.com/tidelog/tidelog/events"

// Kind orders work by priority, highest first.
type Kind int

// The kinds of work.
const (
	// Requested work is packed against totals, as if nothing ran. request_resources is a floor on the cluster's size,
	// so what is in use counts towards it.
	Requested Kind = iota
	// Bundle work belongs to a placement group, which is placed whole or not at all.
	Bundle
	// Task work is packed, like bundles, against what is free.
	Task
	// Reserve is room for work that does not wait yet. It is packed like tasks, and after them.
	Reserve
	kinds
)

// NoType is the type of a node that counts towards no type's limits.
const NoType = -1

// Work is some copies of one need.
type Work struct {
	Kind Kind
	events.Need
	Count int
	// Group is shared by a placement group's works, which are consecutive. With Spread, a node takes one of its
	// bundles. That is for STRICT_SPREAD only: PACK and SPREAD are preferences, and are packed as loose bundles.
	Group  int
	Spread bool
	// Barred are the offers that may not be bought for it.
	Barred []int
}

// Type is what a node type costs, and how much of it there may be. All counts are of hosts.
type Type struct {
	// Hosts is the size of a unit, and Price that of one host, from [Prices].
	Hosts int
	Price float64
	// Slice says that a unit takes one slot, and that only its first host has the head resource.
	Slice bool
	// Spared says that it has accelerators, which other work should leave alone.
	Spared bool
	// Have is how many serve or are coming. Units are added to reach Min, and at most Room in all,
	// besides what is released.
	Have, Min, Room int
	// Takes is what one host takes of each of the problem's caps.
	Takes []events.Amount
}

// Offer is one way to get new nodes of a type. A minimum is met from the type's first offer.
type Offer struct {
	Type      int
	Resources events.Resources
	// Labels are one or more alternatives, as the nodes of one type may differ.
	Labels []events.Labels
	// Rank comes before price: as little as possible is spent on the lowest.
	Rank int64
	// Most bounds the hosts to be had.
	Most int
	// Displaces says that nodes which yield may be released to make room for it.
	Displaces bool
	// Unreliable says that plain work need not wait for it if a type with accelerators is available.
	Unreliable bool
}

// Load is some copies of a work, by its index.
type Load struct {
	Work, Count int
}

// Retention says when an existing unit may be released.
type Retention uint8

// When a unit may be released.
const (
	Fixed  Retention = iota // never
	Yields                  // if its place under a limit is needed
	Spare                   // whenever the plan can do without it
)

// Node is an existing host. Earlier nodes are filled first, and later ones released first.
type Node struct {
	Type int
	// Follows says that it is of one unit with the node before it, whose Type, Retention and Stalled it shares.
	Follows   bool
	Retention Retention
	// Slice says that its unit takes one slot, and counts as one unit of its type however many hosts it has.
	Slice bool
	// Stalled says that it is no part of its type's Have.
	Stalled bool
	// Running is false for a node that has yet to join, and Unusable says that it takes no work at all.
	Running, Unusable bool
	Total, InUse      events.Resources
	// Shows are the labels of a node that runs. Another may get any of Labels.
	Shows  events.Labels
	Labels []events.Labels
	// Refuses lists the works that it will not take, however they seem to fit. Shuns is a second such list, which is
	// sorted, and which many nodes may share at no cost.
	Refuses, Shuns []int
	// Earlier is what an earlier plan put on it.
	Earlier []Load
}

// Problem is one decision's input.
type Problem struct {
	Works  []Work
	Types  []Type
	Offers []Offer
	Nodes  []Node
	// Slots is how many hosts or slices may be added in all, besides what is released.
	Slots int
	// Caps are what may be added of money or of a resource, in the same way.
	Caps []events.Amount
	// Quick makes do with a few attempts.
	Quick bool
}

// Cohort is some new hosts from one offer, each with the same loads. An offer's cohorts add up to whole units.
type Cohort struct {
	Offer, Nodes int
	Loads        []Load
	// Lead says that each must be the first host of a slice.
	Lead bool
}

// Fate is what a plan does with an existing node.
type Fate uint8

// The fates.
const (
	Kept      Fate = iota
	Released       // nothing needs it
	Displaced      // a new node needs its place
)

// Result is a plan. Loads and Fates go by node, and Unserved by work.
type Result struct {
	Loads    [][]Load
	Fates    []Fate
	New      []Cohort
	Unserved []int
}

// Solve makes a plan.
func Solve(problem Problem) Result {
	return spareAccelerators(newModel(problem).search()).result()
}

// Unplaced returns, by work, how many copies find no room on the problem's nodes.
func Unplaced(problem Problem) []int {
	a := newModel(problem).newAttempt(style{})
	all := make([]int, len(problem.Works))
	for w := range all {
		all[w] = w
	}
	a.newBacklog(all).fillExisting()
	return a.todo
}

// Holdable says, by work, whether some node of the problem could take a copy if it ran nothing else.
func Holdable(problem Problem) []bool {
	holdable := make([]bool, len(problem.Works))
	for w, each := range newModel(problem).works {
		holdable[w] = !each.hopeless
	}
	return holdable
}
