// Package libraries holds the tests that run Ray's own libraries on the built daemon: Serve, Tune, Data, Train and
// the jobs API. They use whichever Ray is on PATH, with the process provider.
package libraries
