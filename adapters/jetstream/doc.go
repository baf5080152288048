// Package jetstream keeps a log's records in a NATS JetStream stream, one message a record, under the
// record's own sequence.
//
// The stream is in a server inside this process ([OpenEmbedded]) or on a cluster ([Connect]), where a
// [Lease] picks the one daemon that writes. JetStream can drop damaged messages without a word, so
// every read is checked here. It cannot show a lost tail: the caller keeps the head's sequence elsewhere.
package jetstream
