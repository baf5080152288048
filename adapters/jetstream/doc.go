// Package jetstream keeps a log's records in a NATS JetStream stream, one message a record, under the
// record's own sequence.
//
// The stream is in a server inside this process ([OpenEmbedded]) or on a cluster ([Connect]), where a [Lease] picks the
// one daemon that writes. JetStream can drop damaged messages silently, so every read is checked here. It cannot show a
// lost tail: the caller keeps the head's sequence elsewhere.
//
// Replication has been tested with three servers on one machine and disk, and a partition only between a daemon and
// one server.
package jetstream
