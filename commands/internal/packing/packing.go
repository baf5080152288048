// Package packing finds a cheap set of nodes that holds the waiting work.
//
// It makes several greedy attempts, tidies each, and keeps the one that serves most for least.
// Effort is counted in fits tried, never in time, and every product that feeds a sum is rounded
// explicitly, so that each machine finds the same answer.
package packing

import "github.com/tidelog/tidelog/events"

// Kind orders work by priority, highest first.
type Kind int

// The kinds of work.
const (
	// Requested work is packed against totals, as if nothing ran.
	Requested Kind = iota
	// Bundle work belongs to a placement group, which is placed whole or not at all.
	Bundle
	// Task work is packed, like bundles, against what is free.
	Task
	kinds
)

// NoType is the type of a node that counts towards no type's limits.
const NoType = -1

// Work is some copies of one need.
type Work struct {
	Kind Kind
	Need events.Resources
	// Where lists shapes whose selectors a node must all satisfy.
	Where []events.Shape
	Count int
	// Group is shared by a placement group's works, which are consecutive. With Spread, a node takes one of its bundles.
	Group  int
	Spread bool
}

// Type is a kind of node that may be launched.
type Type struct {
	Resources events.Resources
	Labels    events.Labels
	// Price is zero if none is set.
	Price    events.Amount
	Priority int
	// Have is how many exist and stay. Nodes are added to reach Min, and at most Room in all,
	// besides one for each that is released. With a negative Room none is.
	Have, Min, Room int
}

// Load is some copies of a work, by its index.
type Load struct {
	Work, Count int
}

// Node is an existing node. Earlier nodes are filled first, and later ones released first.
type Node struct {
	Type         int
	Total, InUse events.Resources
	Labels       events.Labels
	// Running is false for a node that has yet to join.
	Running bool
	// Releasable says that it should go if it is not needed.
	Releasable bool
	// Earlier is what an earlier plan put on it.
	Earlier []Load
}

// Problem is one decision's input.
type Problem struct {
	Works []Work
	Types []Type
	Nodes []Node
	// Slots is how many nodes may be added in all, besides one for each that is released.
	Slots        int
	ConserveGPUs bool
}

// Cohort is some new nodes of one type, each with the same loads.
type Cohort struct {
	Type, Nodes int
	Loads       []Load
}

// Result is a plan. Loads and Released go by node, and Unserved by work.
type Result struct {
	Loads    [][]Load
	Released []bool
	New      []Cohort
	Unserved []int
}

const (
	maxAttempts = 1200
	// attemptEffort is what an attempt costs before its first fit.
	attemptEffort = 100
	// A small cluster has at most this many nodes.
	smallCluster = 40
)

// budget is the number of fits after which no further attempt begins. 100,000 take a few milliseconds.
func (a *attempt) budget() int {
	switch {
	case len(a.added) > 0 && len(a.Nodes) <= smallCluster:
		// Here one machine more or less is a real share of the bill, and the decision is a rare one.
		return 1_500_000
	case a.crowded():
		return 400_000
	}
	return 100_000
}

// Solve makes a plan.
func Solve(problem Problem) Result {
	m := newModel(problem)
	best := m.attempt(style{})
	if m.hasEarlier && !best.perfect() {
		// The nodes on their way were chosen for a packing that a fresh start may not find again.
		best = better(best, m.attempt(style{resume: true}))
	}
	for n := 1; n < min(maxAttempts, m.variety()) && m.effort < best.budget() && !best.perfect(); n++ {
		next := styleOf(n)
		if next.sometimes(3) {
			next.given = best.lessOne(&next)
		}
		best = better(best, m.attempt(next))
	}
	return best.result()
}

// variety is about how many attempts it takes to try what a problem allows. One work on one type has one answer.
func (m *model) variety() int {
	const perPair = 12
	works, types := 0, 0
	for _, w := range m.works {
		if !w.hopeless {
			works++
		}
	}
	for _, t := range m.types {
		if t.Room > 0 {
			types++
		}
	}
	return perPair * (works*works*max(1, types) - 1)
}

// Unplaced returns, by work, how many copies find no room on the problem's nodes.
func Unplaced(problem Problem) []int {
	a := newModel(problem).newAttempt(style{})
	all := make([]int, len(problem.Works))
	for w := range all {
		all[w] = w
	}
	a.fillExisting(all)
	return a.todo
}
