// Package bench holds the measurements behind docs/performance.md. They have the build tag bench,
// print figures and assert none; `make bench` runs them.
//
// The release that runs beside this tree is built from the git history. BESIDE=REV takes another commit, and
// BESIDE=none leaves it out. Other variables change single parts:
//
//	Decide       RAY_SECONDS=45 ends a run of Ray's schedulers; 0 leaves them out
//	History      HOURS=168, which needs 2 GB of disk
//	Live         TRIALS=6
//	QuietDaemon  SECONDS_QUIET=120
//	LargeDaemon  NODES=50000, SECONDS_LARGE=60
//	Pods         PODS=5000, SECONDS_PODS=60
//	SetUp        SETUPS=500
//	Simulate     TRACE names a trace of work, also for Tune and Savings; without it the work is generated
//	Savings      SPOT names files of spot stock, and SPOT_PERCENT=40 is the spot price as a share of on-demand.
//	             TRIALS=4 is the number of seeds, ROWS a regular expression that picks rows, and SET further
//	             settings for tidelog's rows. HURRY=0 makes every poll.
package bench
