package events

import "sync"

// useBits sizes an opener's table of the resources that it has seen in use.
const useBits = 8

// An Opener opens one record after another in the same memory. A commit's list of events, the heartbeats and node
// verdicts in it and a checkpoint's data last only until the next is opened. All else may be kept.
type Opener struct {
	body     []byte
	list     []Event
	beats    []Heartbeat
	verdicts []NodeVerdict
	// lent says that an event refers to a part of body, which must then not be reused.
	lent bool

	total Resources
	names [32]string
	uses  [1 << useBits]struct {
		encoded []byte
		value   Resources
	}
}

// Open is [Record.Open].
func (o *Opener) Open(r Record) (Commit, error) {
	wrapped, err := r.unwrap()
	if err != nil {
		return Commit{}, err
	}
	commit, body := Commit{Header: wrapped.Header, Piece: wrapped.Piece}, wrapped.Body
	if wrapped.Compressed {
		body, err = decompressor.DecodeAll(body, o.body[:0])
		if err != nil {
			return Commit{}, unreadable(commit.Seq, err)
		}
		o.body = body
	}
	if commit.Piece != nil {
		commit.Piece.Data, o.body = body, nil
		return commit, nil
	}
	var quick bool
	commit.Events, quick = o.quickEvents(body)
	if quick {
		return commit, nil
	}
	commit.Events, err = decodeEvents(body)
	if err != nil {
		return Commit{}, unreadable(commit.Seq, err)
	}
	return commit, nil
}

var openers = sync.Pool{New: func() any { return new(Opener) }}

// Open checks the record's checksum and decodes it.
func (r Record) Open() (Commit, error) {
	o := openers.Get().(*Opener)
	defer openers.Put(o)
	commit, err := o.Open(r)
	if o.lent {
		o.body = nil
	}
	o.list, o.beats, o.verdicts, o.lent = nil, nil, nil, false
	return commit, err
}
