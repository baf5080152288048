// Package logstore joins the stream, the archive and the head mark into one log. Where one copy of a record is
// damaged, it is restored from the other.
//
// A record is synced to the stream before its append returns. Every minute, and on exit, new records are shipped to
// the archive. The stream is then trimmed up to a checkpoint, once that and all before it read back from the archive.
// So older history has one copy, and after a crash so has the last minute.
//
// # The data directory
//
// It has mode 0700. This package keeps:
//
//	stream/      the embedded NATS server's store: the records since the latest checkpoint
//	archive/     the default archive, laid out as package archive describes
//	head         the sequence and hash of the last acknowledged record, so that a lost tail shows
//	places.json  where the log is kept, and which records the archive must hold
//	damaged/     streams that were replaced, as they were found; nothing reads or deletes them
//	lock         locked by the daemon or a repair, with its pid
//
// Other packages add:
//
//	control.sock  the daemon's socket (control)
//	supervisor    locked by a detached daemon's supervisor, with its pid (detach)
//	daemon.log    a detached daemon's output (detach)
//	output/       what set-up commands printed (outputs)
//	recipes/      the cluster file in force, and its recipe (providers)
//	ssh/          pinned host keys (ssh)
//	hosts.json    which hosts are in use (onprem)
//	python/       the ledger of launches, and the provider's output (python)
//	workers/      a folder for each worker (process)
//
// Faults are tested by killing and pausing processes and by damaging files, not with real power cuts.
package logstore
