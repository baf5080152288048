// Package durability holds the tests that kill, pause and starve the built daemon and its NATS servers.
//
// They run in a short form. TIDELOG_KILLS sets how often the embedded daemon is killed, and
// TIDELOG_NATS_ROUNDS how often each fault of the replicated log is repeated.
package durability
