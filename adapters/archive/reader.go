package archive

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"sort"

	"github.com/dustin/go-humanize"

	"github.com/tidelog/tidelog/events"
)

// section opens a range of a file's bytes.
type section func(ctx context.Context, offset, size int64) (io.ReadCloser, error)

// reader reads the records of one .tlog, wherever it is kept.
type reader struct {
	where string
	open  section
	index index
}

func newReader(ctx context.Context, where string, size int64, open section) (*reader, error) {
	r := &reader{where: where, open: open}
	if size < headSize+trailerSize {
		return nil, r.damaged("is too short to be a .tlog file")
	}
	head, err := r.bytes(ctx, 0, headSize)
	if err != nil {
		return nil, err
	}
	// The tail usually includes the whole index, which saves a request.
	const tailSize = 4 << 10
	tail, err := r.bytes(ctx, max(0, size-tailSize), min(size, tailSize))
	if err != nil {
		return nil, err
	}
	tail, trailer := tail[:int64(len(tail))-trailerSize], tail[int64(len(tail))-trailerSize:]
	begins, ends := string(head[:len(magic)]) == magic, string(trailer[8:]) == endMagic
	switch {
	case !begins && !ends:
		return nil, fmt.Errorf("%s is %w: `tidelog export` makes one", where, errNotTlog)
	case !begins || head[len(magic)] == 0:
		return nil, r.damaged("has a damaged beginning")
	case head[len(magic)] > version:
		return nil, fmt.Errorf("%s has layout %d, %w", where, head[len(magic)], events.ErrNewerFormat)
	case !ends:
		return nil, r.damaged("is cut short: copy or export it again")
	}
	return r, r.readIndex(ctx, tail, trailer, size-trailerSize)
}

var errNotTlog = errors.New("not a .tlog file")

// readIndex loads the index. tail is the bytes just before the trailer, and end is the trailer's offset.
func (r *reader) readIndex(ctx context.Context, tail, trailer []byte, end int64) (err error) {
	size := int64(binary.BigEndian.Uint32(trailer))
	if size == 0 || size > min(maxIndexSize, end-headSize) {
		return r.damaged(fmt.Sprintf("claims an index of %d bytes, which exceeds the file or the limit of %s",
			size, humanize.IBytes(maxIndexSize)))
	}
	encoded := tail[max(0, int64(len(tail))-size):]
	if int64(len(encoded)) < size {
		encoded, err = r.bytes(ctx, end-size, size)
	}
	if err != nil {
		return err
	}
	if crc32.Checksum(encoded, castagnoli) != binary.BigEndian.Uint32(trailer[4:]) {
		return r.damaged("has an index that fails its checksum")
	}
	err = decoding.Unmarshal(encoded, &r.index)
	if err == nil {
		err = r.index.check(end - size)
	}
	if err != nil {
		return r.damaged("has an unusable index: " + err.Error())
	}
	return nil
}

func (r *reader) damaged(how string) error {
	return fmt.Errorf("%w: %s %s", events.ErrDamaged, r.where, how)
}

func (r *reader) bytes(ctx context.Context, offset, size int64) ([]byte, error) {
	body, err := r.open(ctx, offset, size)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data := make([]byte, size)
	if _, err := io.ReadFull(endMarker{body}, data); errors.Is(err, errEnd) {
		return nil, r.damaged("is cut short")
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", r.where, err)
	}
	return data, nil
}

// errEnd marks a file that ends early, which is damage. A connection that drops early gives another error.
var errEnd = errors.New("the data ends early")

type endMarker struct{ io.Reader }

func (m endMarker) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errEnd
	}
	return n, err
}

func (r *reader) read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		if from > to {
			return
		}
		blocks := r.index.Blocks
		blocks = blocks[sort.Search(len(blocks), func(i int) bool { return blocks[i].Last >= from }):]
		wanted := blocks[:sort.Search(len(blocks), func(i int) bool { return blocks[i].First > to })]
		next, err := r.readBlocks(ctx, wanted, from, to, yield)
		if err == nil && next <= to {
			missing := &events.MissingError{From: next, To: to, Where: r.where}
			if i := sort.Search(len(blocks), func(i int) bool { return blocks[i].First > next }); i < len(blocks) {
				missing.To = blocks[i].First - 1
			}
			err = missing
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// errStopped says that the consumer of an iterator wants no more.
var errStopped = errors.New("stopped")

// readBlocks yields records up to the first hole, and returns the sequence that it has reached.
func (r *reader) readBlocks(
	ctx context.Context, blocks []block, next, to events.Seq, yield func(events.Record, error) bool,
) (events.Seq, error) {
	if len(blocks) == 0 {
		return next, nil
	}
	last := blocks[len(blocks)-1]
	body, err := r.open(ctx, blocks[0].Offset, last.Offset+last.Size-blocks[0].Offset)
	if err != nil {
		return next, err
	}
	defer body.Close()
	in := bufio.NewReaderSize(endMarker{body}, blockSize)
	for _, each := range blocks {
		if each.First > next {
			break
		}
		if err := ctx.Err(); err != nil {
			return next, err
		}
		left := each.Size
		for seq := each.First; seq <= min(each.Last, to); seq++ {
			record, err := nextRecord(in, &left, seq < next)
			if errors.Is(err, errEnd) {
				return next, &events.MissingError{From: next, To: each.Last, Where: r.where}
			} else if err != nil {
				return next, fmt.Errorf("reading %s: %w", r.where, err)
			}
			if seq < next {
				continue
			}
			header, err := record.Header()
			if errors.Is(err, events.ErrNewerFormat) {
				return next, fmt.Errorf("%s: %w", r.where, err)
			}
			if err != nil || header.Seq != seq || (seq == each.Last && left != 0) {
				return next, &events.MissingError{From: seq, To: seq, Where: r.where}
			}
			next++
			if !yield(record, nil) {
				return next, errStopped
			}
		}
	}
	return next, nil
}

// nextRecord reads or skips one record of a block that has *left bytes to go.
func nextRecord(in *bufio.Reader, left *int64, skip bool) (events.Record, error) {
	prefix, err := in.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(prefix))
	*left -= lengthSize + size
	if *left < 0 || size > events.MaxRecordSize {
		return nil, errEnd
	}
	if skip {
		_, err := in.Discard(lengthSize + int(size))
		return nil, err
	}
	_, _ = in.Discard(lengthSize) // Peek has buffered it.
	record := make(events.Record, size)
	_, err = io.ReadFull(in, record)
	return record, err
}
