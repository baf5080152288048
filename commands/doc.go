// Package commands decides. From a cluster's state it derives the commands to run and a verdict for every node and
// every waiting demand, and it seals each step's events into records. The daemon, simulate, replay and plan all run
// the same [Decide].
//
// # Stages
//
// Each stage is a package under commands/internal. Most deal in units: a node, or all hosts of a multi-host replica or
// a TPU slice, which are priced, counted, updated and removed together.
//
//	observe   before the decision: turns the views of Ray and the provider into the facts that the log lacks
//	fleet     groups the workers into units, and gives each one standing, such as idle, serving or broken
//	health    says whether each type may be launched, how it ranks, and what its next node will have
//	demand    turns what waits, the headroom and the work of interrupted nodes into work to pack
//	rules     proposes to remove, close or update units, with one file for each rule
//	room      counts what the limits leave. That is the packer's input, so no plan is trimmed afterwards
//	planner   finds the launches, releases and swaps that are best by the objective in packing/objective.go
//	gate      makes all drains, terminations, updates, closings and expiries. holds.go says what holds back what
//	launch    turns the plan's new nodes into provider calls, and repeats or abandons calls with no outcome
//	explain   gives the verdicts, from what the other stages returned
//
// # Invariants
//
//   - A decision uses nothing that is not in the log. Prices and the turn of a schedule are facts like any other.
//   - Folding and deciding use no clock, I/O, randomness or map order, and their effort is bounded by counts, so the
//     same state gives the same decision on any machine. purity_test.go checks this, and the order of imports.
//   - A command runs only after its commit is on disk, and after the check in dispatch/check.go.
//   - Every wait and every prediction has a deadline, and every retry a back-off. Ask fleet.Clock whether a time has
//     come, as that also sets the next wake-up.
//   - A failed or stale view is not an empty one. Nothing is launched or removed on it, except by remove --force.
//   - The code that decides also gives the reason. Projections only put logged verdicts into words.
//
// # Adding a rule
//
//  1. If it needs something new to be known, add a fact to package events with a new kind code or field number, note
//     it in observe, and fold it in package aggregate.
//  2. Write a func(*fleet.Fleet) []Proposal in a file of its own in rules, and add it to Propose. The gate applies
//     pins, pauses, stale views and the removal budget. Loop over Fleet.Attention unless the rule concerns nodes that
//     simply run.
//  3. Give it a reason code in events/reasons.go, words in projections/why_words.go, and a row in the manual's table
//     of reason codes.
//  4. Add a scenario to cmd/tidelog/testdata/scenarios, and run make soak and make judge.
//  5. Raise [PolicyVersion], so that replay --verify does not hold old logs to the new rule, and enter the new hash
//     in replay/sim/version_test.go.
package commands
