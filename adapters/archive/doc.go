// Package archive reads and writes .tlog files, and keeps long history as a folder of them, on disk or in S3.
//
// [OpenFile] and [Open] give an [events.Source]. [Write] makes an export. A [Writer] keeps an archive
// up to date. The layout of both is described in docs/durability.md.
package archive
