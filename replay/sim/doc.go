// Package sim runs the daemon's own loop in virtual time, against a simulated cloud and Ray.
//
// A [Scenario] is a cluster and a story of what happens to it. It comes from one of four places:
//
//   - [Parse] reads one that a person wrote. [Example] shows every key.
//   - [Random] makes one from a seed, to find faults in the rules.
//   - [Neglected] makes one from a seed, to find faults in the findings.
//   - [Recorded] infers one from a log, for `tune` and `replay --set`. No promise is judged in its trials.
//
// # Promises
//
// A promise is judged from the simulated world and its own record of the config and of the operator's commands, never
// from the daemon's verdicts. A failure begins with the promise's phrase. The files promise_*.go have the checks, and
// allowances.go has the time that they allow. These hold in every run:
//
//   - "unsafe action": Work, which includes drivers and what a node owns, ends only by a fault, by --force, by a grace
//     or a --within that has run out, or by an expiry after its warning. Pins, pauses, limits and caps are kept to.
//     No node is closed unasked, and nothing is changed beside the wrong Ray.
//   - "old decision": Each call begins on fresh views, within 5 s of the first attempt to append its commit, and never
//     after an append of that commit has failed.
//   - "left closed": An orderly stop reopens every node. Random runs also check that no node stays closed while it is
//     pinned, removals are paused, consolidate is off, or work that it could hold waits.
//
// These are judged in random runs:
//
//   - "starved work": Work that a healthy type could serve within the limits runs in bounded time.
//   - "no fixed point": A steady world comes to rest, and under a repeating fault the launches per hour fall. With no
//     work left, healthy types come to min_workers, and the daemon knows every instance on the bill.
//   - "partial replica": No partial replica outlasts its start timeout by much, unless work, a pin or a pause holds it.
//
// And these in neglected runs:
//
//   - "wrong findings": Lasting unserved work or idle spend has an open finding that names its job, application or
//     node. No two open findings have the same remedy. Once all causes are withdrawn, none that needs a person stays.
//   - "failed cure": A finding closes once its cure is applied, and ten rounds of cures end all waiting and idle
//     spend. No cure ends work of a running job or of Serve.
//
// Every run also checks that each launch is in the log, that the head is never drained, that every node and every
// waiting demand has a reason, and that no feasible demand is reported as infeasible.
//
// # Random runs
//
// A seed fixes a cluster and five minutes of work, config edits, operator commands and passing faults. Among those are
// crashes before a write, before its acknowledgement, and between that and the call. Each seed switches on only some
// features, as together they would hide each other. After the story only the lasting faults stay, and the run goes on
// until the work that can run has done so and the cluster rests. One seed in 50 is then watched for up to three hours.
// Last, all work, requests, headroom, schedules, pins and pauses end, the cluster must come to its minimums, and the
// log must pass [replay.Verify].
//
// # Neglected runs
//
// These stories add up to six things that last until a person ends them, such as leftovers, requests, pins, pauses and
// faults. The world then looks for trouble every 15 seconds. In one seed of four all causes are withdrawn. In the
// others an operator applies the cure of each finding, and looks again every ten minutes. A cure that is only words is
// applied only to what its finding names, so a wrong finding cures nothing. The runs never reach the findings of
// --observe, and seldom idle_clock_resets, launch_loop or the advisory ones.
//
// # Running seeds
//
//	go test ./replay/sim                                            # 100 random and 40 neglected seeds
//	make soak                                                       # 10,000 of each
//	go test ./replay/sim -run RandomRuns -v -seeds 300 -keep-going  # tally the failures by promise
//	go test ./replay/sim -run Neglect -v -neglected-seeds 300 -keep-going
//
// A long soak also fails if some reason code never occurs, or some cure is never applied. A system test plants bugs in
// each stage of a decision and in the findings, and checks that the seeds catch them.
//
// # When a seed fails
//
// The failure names the seed. The first five for each promise leave their logs in soak-failures/, where every query
// reads them with --from.
//
//	make soak SEED=4711 SEEDS=1                              # that seed again
//	go test ./replay/sim -run RandomRuns -v -show-seed 4711  # its cluster, story and calls; or -run Neglect
//
// A seed means another story as soon as the generator changes, so keep the case as a scenario file. Nothing shrinks it
// for you: -show-seed prints the story in a scenario's keys, so copy it, and drop entries and node types while the
// fault still shows. A file has no judged time after its story, so state what must happen in an expect. Put the result
// in cmd/tidelog/testdata/scenarios, where every file is a test. An empty file of the same name, with .txt, in
// cmd/tidelog/testdata/traces also pins its calls, once `go test ./cmd/tidelog -update-traces` has filled it.
package sim
