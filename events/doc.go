// Package events is tidelog's vocabulary and its stored format.
//
// A log is a chain of records. Each record holds one [Commit]: the facts that arrived in one step
// of the daemon, followed by the commands and verdicts that it derived from them.
//
// The integer keys in the cbor tags and the codes of the event kinds are the stored format. They
// are never reused or renumbered; new fields and kinds take new numbers, and older readers skip them.
package events
