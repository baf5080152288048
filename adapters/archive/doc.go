// Package archive reads and writes .tlog files, and keeps long history as a folder of them, on disk or in S3.
//
// [OpenFile] and [Open] give an [events.Source]. [Write] makes an export. A [Writer] keeps an archive up to date.
//
// # The folder
//
// Each cluster has a folder, in whose name any byte but a letter, a digit, - and _ is written as = and two hex digits.
//
//	FIRST-LAST.tlog  a segment that starts at a base (a checkpoint, or the log's first record) and can be read alone
//	FIRST-LAST.part  continues the segment before it, and is merged into it at the next checkpoint
//	catalog          the segments' names, once there are many; deleting it loses nothing
//	writer.json      which daemon writes the archive
//	writer.lock      locked by that daemon, in a directory
//
// An archive does not record its own bounds. Read without its data directory, one that has lost its oldest or newest
// segment looks like a shorter history.
//
// # The .tlog file
//
// Exports and segments share one layout. Numbers outside the index are big-endian.
//
//	beginning    "TIDELOG", and one byte of layout version
//	records      each after its 4-byte length; a record has its own checksum and compression
//	attachments  their bytes, one after another
//	index        a CBOR map: key 1 lists blocks of records as [first, last, offset, size],
//	             and key 2 attachments as [name, offset, size, CRC-32C]
//	trailer      the index's length (4 bytes) and CRC-32C (4), and "TLOG-END"
//
// Only a whole file has a trailer, so a truncated one is refused. Checksums and the hash chain detect accidents;
// anyone who can write the files can forge them.
//
// S3 has been tested only against moto.
package archive
