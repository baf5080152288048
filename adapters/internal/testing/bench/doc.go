// Package bench holds the measurements behind docs/performance.md. They have the build tag bench,
// print figures and assert none; `make bench` runs them.
package bench
