package jetstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"

	"github.com/tidelog/tidelog/events"
)

// Files is an embedded store read straight from its block files. It is an [events.Source].
//
// The server cannot be trusted with damaged files. nats-server 2.15.3 cuts a block off at the first bad message, and
// one flipped bit in a message's sequence makes it allocate until the machine has no memory left. Even on sound files
// it writes. So queries, scrubs and salvage use this reader, and the server starts only on what it passes.
type Files struct {
	where string
	// entries are in order of sequence. They include records that are trimmed but still on disk.
	entries []entry
	blocks  []string
	damage  error
}

type entry struct {
	seq         events.Seq
	offset      int64
	block, size int32
}

// A message in a block is, in little-endian order: its whole length (4 bytes, the top bit set if it has
// headers), sequence (8), time (8), subject length (2), subject, header length (4) and headers if any,
// body, and a keyed hash (8).
const (
	frameHead  = 22
	frameHash  = 8
	hasHeaders = 1 << 31
	maxFrame   = frameHead + minPayload + frameHash
)

// ReadFiles indexes the store in dir, and changes nothing. A store that does not exist is empty.
func ReadFiles(dir string) (*Files, error) {
	f := &Files{where: embeddedWhere(dir)}
	root := streamRoot(dir)
	list, err := os.ReadDir(filepath.Join(root, "msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range list {
		number, isBlock := strings.CutSuffix(file.Name(), ".blk")
		if _, err := strconv.Atoi(number); err != nil || !isBlock {
			continue
		}
		// A running server may have trimmed the block away.
		err := f.scan(filepath.Join(root, "msgs", file.Name()), keyedHash(embeddedName+"-"+number))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortStableFunc(f.entries, func(a, b entry) int { return cmp.Compare(a.seq, b.seq) })
	f.entries = slices.CompactFunc(f.entries, func(a, b entry) bool { return a.seq == b.seq })
	if len(f.entries) > 0 && f.damage == nil {
		f.damage = checkMeta(root)
	}
	return f, nil
}

func streamRoot(dir string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", embeddedName)
}

// Deleted reports whether the store's files are gone. The server would not notice, and go on acknowledging.
func (e *Embedded) Deleted() bool {
	list, err := os.ReadDir(filepath.Join(streamRoot(e.options.Dir), "msgs"))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !slices.ContainsFunc(list, func(file fs.DirEntry) bool { return strings.HasSuffix(file.Name(), ".blk") })
}

func keyedHash(name string) hash.Hash {
	key := sha256.Sum256([]byte(name))
	// The only error is for a key that is not 32 bytes.
	digest, _ := highwayhash.New64(key[:])
	return digest
}

func checkMeta(root string) error {
	path := filepath.Join(root, "meta.inf")
	meta, _ := os.ReadFile(path)
	sum, _ := os.ReadFile(filepath.Join(root, "meta.sum"))
	digest := keyedHash(embeddedName)
	digest.Write(meta)
	if hex.EncodeToString(digest.Sum(nil)) != string(sum) {
		return fmt.Errorf("%w: the stream's settings are missing or unreadable in %s", events.ErrDamaged, path)
	}
	return nil
}

// scan indexes one block. After a bad message it tries every later byte as the start of the next.
func (f *Files) scan(path string, digest hash.Hash) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	f.blocks = append(f.blocks, path)
	in := bufio.NewReaderSize(file, maxFrame)
	// bad is where the first bad message starts. It is harmless if it is a write that was cut off.
	bad, torn := int64(-1), false
	for offset := int64(0); ; {
		frame, cutOff, err := peekFrame(in, bad >= 0)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		body, sound := openFrame(frame, digest)
		header, err := events.Record(body).Header()
		// The server's hash leaves out the length of the headers, so the record's own checksum must hold too. Only the
		// tombstones that trimming leaves have no body.
		sound = sound && (err == nil || len(frame) == frameHead+frameHash)
		if !sound && bad < 0 {
			bad, torn = offset, cutOff
		}
		step := 1
		if err == nil {
			f.entries = append(f.entries, entry{
				seq: header.Seq, block: int32(len(f.blocks) - 1), size: int32(len(body)),
				offset: offset + int64(len(frame)-frameHash-len(body)),
			})
			step, torn = len(frame), false
		} else if errors.Is(err, events.ErrNewerFormat) {
			return fmt.Errorf("%s: %w", f.where, err)
		} else if sound {
			step = len(frame)
		}
		_, _ = in.Discard(step) // Peek has buffered it.
		offset += int64(step)
	}
	if bad >= 0 && !torn && f.damage == nil {
		f.damage = fmt.Errorf("%w: the message at byte %d is missing or unreadable in %s", events.ErrDamaged, bad, path)
	}
	return nil
}

// peekFrame returns the message that would start here, or nil. While searching it considers only the log's subject.
func peekFrame(in *bufio.Reader, searching bool) (frame []byte, cutOff bool, err error) {
	head, err := in.Peek(frameHead + len(embeddedSubject))
	if err != nil {
		if len(head) > 0 && errors.Is(err, io.EOF) {
			return nil, true, nil
		}
		return nil, false, err
	}
	size := int(binary.LittleEndian.Uint32(head) &^ hasHeaders)
	if size < frameHead+frameHash || size > maxFrame || (searching && string(head[frameHead:]) != embeddedSubject) {
		return nil, false, nil
	}
	frame, err = in.Peek(size)
	if errors.Is(err, io.EOF) {
		return nil, true, nil
	}
	return frame, false, err
}

// openFrame returns a message's body, and whether the server's hash of the message holds.
// A body is worth having without it, as a record has its own checksum.
func openFrame(frame []byte, digest hash.Hash) (body []byte, sound bool) {
	if frame == nil {
		return nil, false
	}
	rest, sum := frame[frameHead:len(frame)-frameHash], frame[len(frame)-frameHash:]
	subject := int(binary.LittleEndian.Uint16(frame[20:]))
	if subject > len(rest) {
		return nil, false
	}
	digest.Reset()
	digest.Write(frame[4:20])
	digest.Write(rest[:subject])
	rest = rest[subject:]
	headers := 0
	if binary.LittleEndian.Uint32(frame)&hasHeaders != 0 {
		if len(rest) < 4 || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-4) {
			return nil, false
		}
		headers, rest = int(binary.LittleEndian.Uint32(rest)), rest[4:]
	}
	digest.Write(rest)
	return rest[headers:], bytes.Equal(digest.Sum(nil), sum)
}

// String names the stream for people.
func (f *Files) String() string { return f.where }

// State returns what the files hold. Records that are missing between whole messages show only in reading.
func (f *Files) State() State {
	state := State{First: 1, Damage: f.damage}
	if len(f.entries) > 0 {
		state.First, state.Last = f.entries[0].seq, f.entries[len(f.entries)-1].seq
	}
	return state
}

// Bounds implements [events.Source], except that the first record need not be a base.
func (f *Files) Bounds(context.Context) (first, last events.Seq, err error) {
	state := f.State()
	return min(state.First, state.Last), state.Last, nil
}

// Read implements [events.Source].
func (f *Files) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		open := openBlock{index: -1}
		defer open.close()
		i, _ := slices.BinarySearchFunc(f.entries, from, func(e entry, seq events.Seq) int {
			return cmp.Compare(e.seq, seq)
		})
		for seq := from; seq <= to; seq, i = seq+1, i+1 {
			var record events.Record
			err := ctx.Err()
			switch {
			case err != nil:
			case i == len(f.entries):
				err = &events.MissingError{From: seq, To: to, Where: f.where}
			case f.entries[i].seq != seq:
				err = &events.MissingError{From: seq, To: f.entries[i].seq - 1, Where: f.where}
			default:
				record, err = f.load(&open, f.entries[i])
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

type openBlock struct {
	index int32
	file  *os.File
}

func (b *openBlock) close() {
	if b.file != nil {
		b.file.Close()
	}
}

func (f *Files) load(open *openBlock, e entry) (_ events.Record, err error) {
	if open.index != e.block {
		open.close()
		open.index = e.block
		open.file, err = os.Open(f.blocks[e.block])
	}
	record := make(events.Record, e.size)
	if err == nil {
		_, err = open.file.ReadAt(record, e.offset)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil || check(record, e.seq) != nil {
		return nil, &events.MissingError{From: e.seq, To: e.seq, Where: f.where}
	}
	return record, nil
}
