// Package events is tidelog's vocabulary and its stored format.
//
// The daemon works in steps. It folds the facts that have arrived, decides, and appends the facts, commands and
// verdicts as one [Commit]. A step with nothing to say writes nothing. A very large one spans several commits,
// facts first.
//
// # Records
//
// A log is a chain of records, one for each commit. A [Record] is a byte of format version, a CBOR map, and a
// big-endian CRC-32C of both. The map's keys are:
//
//	1  the [Header], which has the SHA-256 of the whole previous record
//	2  whether the body is compressed with zstd
//	3  the body
//	4  {1: index, 2: count}, if the body is a piece of an event
//
// A record is at most 1,000 KiB, and its body 4 MiB before compression.
//
// The body is a list of runs, each [kind code, [event, …]]. kinds.go has the codes. An event is a CBOR map whose
// integer keys are in the cbor tags of its type. An [Amount] is an integer in ten-thousandths, and a duration is in
// nanoseconds. Package observe, under commands/internal, bounds what Ray and the provider can put in an event.
//
// # Pieces
//
// An event that is too large for a record, such as a policy with a thousand node types, is encoded as a body of its
// own and stored in pieces, over consecutive commits of its step. It belongs to the commit with the last piece. If a
// crash comes before that, it never happened, and nothing was done for it. Readers refuse an event above 128 MiB or
// about 8 million CBOR values.
//
// # Checkpoints
//
// A checkpoint is the folded state of package aggregate, stored as [CheckpointPart] events in a step of its own. Each
// header names the latest complete one as its Base, so a restart or a query need not fold the whole log.
//
// # Versions
//
// Keys and kind codes are never reused or renumbered. A reader skips fields and kinds that it does not know, and a
// field that an old log lacks reads as zero. [FormatVersion] rises only when an older reader would go wrong by
// skipping something, and readers refuse a newer one.
//
// Version 1 has the same layout, with no pieces and fewer kinds and fields. A log may go on from version 1 to 2, and
// no record is rewritten. Each commit is folded as its policy version meant it, so an old log's history stays what it
// was. Verdicts are logged when they change, so queries tell what the daemon concluded then, whatever the rules are
// now. testdata has a sample of each format version, which must never be rewritten.
package events
