package events

import (
	"fmt"
	"slices"
)

const (
	// PieceSize is the most data that fits a record even if it does not compress.
	PieceSize = MaxRecordSize - 4096
	// maxEventSize is four times what the largest config or demand can give.
	maxEventSize = 128 << 20
	maxPieces    = maxEventSize / PieceSize
)

// Piece is a part of the encoding of an event that is too large for a record.
// An event's pieces are consecutive commits of its step, which hold nothing else.
type Piece struct {
	Index int    `cbor:"1,keyasint"`
	Count int    `cbor:"2,keyasint"`
	Data  []byte `cbor:"-"`
}

// Encode returns an event as it is stored, whatever its size. Equal events give equal bytes.
func Encode(event Event) ([]byte, error) { return encodeEvents([]Event{event}) }

// Pieces cuts up what [Encode] has returned.
func Pieces(encoded []byte) []Piece {
	var pieces []Piece
	count := (len(encoded) + PieceSize - 1) / PieceSize
	for data := range slices.Chunk(encoded, PieceSize) {
		pieces = append(pieces, Piece{Index: len(pieces), Count: count, Data: data})
	}
	return pieces
}

// Joiner puts events together from their pieces. The zero Joiner is ready for the first commit of a step.
type Joiner struct {
	data        []byte
	next, count int
}

// Join takes a log's next commit. If that has the last piece of an event, it is returned with the event in it.
// An event that a crash has cut short never happened.
func (j *Joiner) Join(commit Commit) (Commit, error) {
	piece := commit.Piece
	if piece == nil {
		*j = Joiner{}
		return commit, nil
	}
	if piece.Index == 0 {
		*j = Joiner{count: piece.Count}
	}
	if piece.Index != j.next || piece.Count != j.count || piece.Index >= piece.Count {
		return commit, fmt.Errorf("%w: record @%d has a piece of an event out of turn", ErrDamaged, commit.Seq)
	}
	if piece.Count > maxPieces || len(piece.Data) > PieceSize {
		return commit, fmt.Errorf("%w: the event at @%d is above the limit of %d MiB",
			ErrDamaged, commit.Seq, maxEventSize>>20)
	}
	j.data = append(j.data, piece.Data...)
	j.next++
	if j.next < j.count {
		return commit, nil
	}
	list, err := decodeEvents(j.data)
	*j = Joiner{}
	if err != nil {
		return commit, unreadable(commit.Seq, err)
	}
	commit.Events = list
	return commit, nil
}
