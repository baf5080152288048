package events

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

const (
	// FormatVersion is the stored format that this package writes, and the newest that it reads.
	FormatVersion = 2
	// MaxRecordSize bounds a stored record. It fits NATS's default payload limit.
	MaxRecordSize = 1000 << 10
)

var (
	// ErrDamaged is wrapped by every error that means stored data is not as it was written.
	ErrDamaged = errors.New("the log is damaged")
	// ErrNewerFormat is wrapped when data was written in a format that this version does not read.
	ErrNewerFormat = errors.New("written by a newer tidelog: upgrade to read it")
	// ErrTooLarge is returned by Seal for a commit that must be split.
	ErrTooLarge = errors.New("the commit is too large for one record")
)

// Header places a commit in its log.
type Header struct {
	// PolicyVersion names the decision rules that the writer ran.
	PolicyVersion int  `cbor:"1,keyasint"`
	Log           UUID `cbor:"2,keyasint"`
	Epoch         UUID `cbor:"3,keyasint"`
	// Seq counts from 1, with no gaps. People see it as @4711.
	Seq Seq `cbor:"4,keyasint"`
	// WallMS is Unix time in milliseconds. It is for people: deadlines and timeouts never count it.
	WallMS int64 `cbor:"5,keyasint"`
	// Time is log time: how long daemons have run on this log, by the monotonic clock, in nanoseconds. It stands still
	// while no daemon runs or the machine is suspended, which a [Gap] records.
	Time time.Duration `cbor:"6,keyasint"`
	// Prev is the hash of the record before this one.
	Prev Hash `cbor:"7,keyasint"`
	// Base is the latest record from which a fold can reach this one: the log's first record, or
	// the first part of a checkpoint that is complete at this record.
	Base Seq `cbor:"8,keyasint"`
	// Part counts the earlier commits of the same step, and More says that the step goes on.
	Part int  `cbor:"9,keyasint,omitempty"`
	More bool `cbor:"10,keyasint,omitempty"`
	// Decided says that the step ran the decision rules. Checkpoints and repairs do not.
	Decided bool `cbor:"11,keyasint,omitempty"`
}

// Wall returns the commit's time for people.
func (h Header) Wall() time.Time { return time.UnixMilli(h.WallMS) }

// Step returns the sequence of the first commit of this commit's step.
func (h Header) Step() Seq { return h.Seq - Seq(h.Part) }

// Commit is the content of one record.
type Commit struct {
	Header
	Events []Event
	// Piece, if set, is stored in place of the events. See [Joiner].
	Piece *Piece
}

// Record is a commit as it is stored: one byte of format version, a CBOR envelope and a CRC-32C of both.
// The next record's hash of it proves the order; its own checksum covers it while it is the last.
type Record []byte

type envelope struct {
	Header     Header `cbor:"1,keyasint"`
	Compressed bool   `cbor:"2,keyasint,omitempty"`
	Body       []byte `cbor:"3,keyasint"`
	Piece      *Piece `cbor:"4,keyasint,omitempty"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal encodes a commit.
func Seal(commit Commit) (Record, error) {
	body, err := commit.body()
	if err != nil {
		return nil, err
	}
	if len(body) > maxBodySize {
		return nil, ErrTooLarge
	}
	wrapped := envelope{Header: commit.Header, Piece: commit.Piece}
	wrapped.Body, wrapped.Compressed = compress(body)
	return wrap(FormatVersion, wrapped)
}

func (c Commit) body() ([]byte, error) {
	if c.Piece != nil {
		return c.Piece.Data, nil
	}
	return encodeEvents(c.Events)
}

func wrap(version byte, wrapped envelope) (Record, error) {
	buffer := bytes.NewBuffer([]byte{version})
	if err := encoding.MarshalToBuffer(wrapped, buffer); err != nil {
		return nil, err
	}
	record := binary.BigEndian.AppendUint32(buffer.Bytes(), crc32.Checksum(buffer.Bytes(), castagnoli))
	if len(record) > MaxRecordSize {
		return nil, ErrTooLarge
	}
	return record, nil
}

// Hash returns the hash that the next record names as Prev.
func (r Record) Hash() Hash { return sha256.Sum256(r) }

// Header checks the record's checksum and returns its header, without decoding the events.
func (r Record) Header() (Header, error) {
	wrapped, err := r.unwrap()
	return wrapped.Header, err
}

// WithHeader returns the record under another header. Its events stay as they are stored, unknown ones included.
func (r Record) WithHeader(header Header) (Record, error) {
	wrapped, err := r.unwrap()
	if err != nil {
		return nil, err
	}
	wrapped.Header = header
	return wrap(r[0], wrapped)
}

func unreadable(seq Seq, cause error) error {
	return fmt.Errorf("%w: the events of record @%d cannot be read: %w", ErrDamaged, seq, cause)
}

func (r Record) unwrap() (envelope, error) {
	end := len(r) - crc32.Size
	if end < 1 || len(r) > MaxRecordSize || binary.BigEndian.Uint32(r[end:]) != crc32.Checksum(r[:end], castagnoli) {
		return envelope{}, fmt.Errorf("%w: a record fails its checksum", ErrDamaged)
	}
	if r[0] > FormatVersion {
		return envelope{}, fmt.Errorf("format version %d was %w", r[0], ErrNewerFormat)
	}
	if wrapped, ok := quickEnvelope(r[1:end]); ok {
		return wrapped, nil
	}
	var wrapped envelope
	if err := decoding.Unmarshal(r[1:end], &wrapped); err != nil {
		return envelope{}, fmt.Errorf("%w: a record's header cannot be read: %w", ErrDamaged, err)
	}
	return wrapped, nil
}
