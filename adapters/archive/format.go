package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/fxamacker/cbor/v2"

	"github.com/tidelog/tidelog/events"
)

// The package comment has the layout of a file.
const (
	magic       = "TIDELOG"
	version     = 1
	endMagic    = "TLOG-END"
	headSize    = int64(len(magic) + 1)
	lengthSize  = 4
	trailerSize = int64(8 + len(endMagic))

	// blockSize is about how much is read to find one record.
	blockSize = 32 << 10
	// maxBlocks allows files of 16 GiB and more.
	maxBlocks         = 1 << 19
	maxIndexSize      = 16 << 20
	maxAttachments    = 1 << 16
	maxAttachmentSize = 16 << 20
	// maxSeq keeps arithmetic on sequences from a hostile file from overflowing.
	maxSeq = events.Seq(math.MaxInt64)
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// The options are constants within the library's ranges, so this cannot fail.
	decoding, _ = cbor.DecOptions{MaxArrayElements: maxBlocks, MaxNestedLevels: 8}.DecMode()
)

type index struct {
	Blocks      []block      `cbor:"1,keyasint"`
	Attachments []attachment `cbor:"2,keyasint,omitempty"`
}

// A block is consecutive records. A hole in the log lies between two blocks.
type block struct {
	_            struct{} `cbor:",toarray"`
	First, Last  events.Seq
	Offset, Size int64
}

type attachment struct {
	_            struct{} `cbor:",toarray"`
	Name         []byte
	Offset, Size int64
	Checksum     uint32
}

func (x *index) bounds() (first, last events.Seq) {
	return x.Blocks[0].First, x.Blocks[len(x.Blocks)-1].Last
}

// check proves that the pieces tile the file up to end, so that readers can trust every offset.
func (x *index) check(end int64) error {
	if len(x.Blocks) == 0 || len(x.Attachments) > maxAttachments {
		return errors.New("it lists no records, or too many attachments")
	}
	offset, seq := headSize, events.Seq(0)
	for _, each := range x.Blocks {
		inOrder := each.First > seq && each.Last >= each.First && each.Last <= maxSeq
		inPlace := each.Offset == offset && each.Size > 0 && each.Size <= end-offset
		if !inOrder || !inPlace || int64(each.Last-each.First) >= each.Size/lengthSize {
			return fmt.Errorf("the entry for @%d is impossible", each.First)
		}
		offset, seq = offset+each.Size, each.Last
	}
	for _, each := range x.Attachments {
		if each.Offset != offset || each.Size < 0 || each.Size > min(maxAttachmentSize, end-offset) {
			return fmt.Errorf("an attachment is misplaced, or over the limit of %s", humanize.IBytes(maxAttachmentSize))
		}
		offset += each.Size
	}
	if offset != end {
		return errors.New("it does not account for the whole file")
	}
	return nil
}

// encoder writes one file. The same records always give the same bytes.
type encoder struct {
	// out keeps its first error, so only the last write of each method is checked.
	out    *bufio.Writer
	offset int64
	index  index
}

func newEncoder(w io.Writer) *encoder {
	e := &encoder{out: bufio.NewWriterSize(w, 64<<10)}
	_ = e.write(append([]byte(magic), version))
	return e
}

func (e *encoder) write(data []byte) error {
	e.offset += int64(len(data))
	_, err := e.out.Write(data)
	return err
}

func (e *encoder) add(seq events.Seq, record events.Record) error {
	n := len(e.index.Blocks)
	if n == 0 || e.index.Blocks[n-1].Last != seq-1 || e.index.Blocks[n-1].Size >= blockSize {
		e.index.Blocks = append(e.index.Blocks, block{First: seq, Offset: e.offset})
	}
	current := &e.index.Blocks[len(e.index.Blocks)-1]
	current.Last = seq
	current.Size += int64(lengthSize + len(record))
	_ = e.write(binary.BigEndian.AppendUint32(nil, uint32(len(record))))
	return e.write(record)
}

func (e *encoder) finish(attachments map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		data := attachments[name]
		e.index.Attachments = append(e.index.Attachments, attachment{
			Name: []byte(name), Offset: e.offset, Size: int64(len(data)), Checksum: crc32.Checksum(data, castagnoli),
		})
		_ = e.write(data)
	}
	if err := e.index.check(e.offset); err != nil {
		return fmt.Errorf("the file's index cannot be written: %w", err)
	}
	encoded, err := cbor.Marshal(e.index)
	if err != nil {
		return err
	}
	if len(encoded) > maxIndexSize || len(e.index.Blocks) > maxBlocks {
		return errors.New("too much history for one file: choose a shorter range")
	}
	trailer := binary.BigEndian.AppendUint32(nil, uint32(len(encoded)))
	trailer = binary.BigEndian.AppendUint32(trailer, crc32.Checksum(encoded, castagnoli))
	_ = e.write(encoded)
	_ = e.write(append(trailer, endMagic...))
	return e.out.Flush()
}
