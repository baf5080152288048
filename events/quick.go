package events

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// This file is a fast path for what nearly all of a log consists of: envelopes, heartbeats, node verdicts and
// checkpoints, encoded as this package writes them. It is several times faster than the CBOR library, and leaves all
// other input, errors included, to that.

// The major types of CBOR.
const (
	majorUnsigned = 0
	majorBytes    = 2
	majorText     = 3
	majorArray    = 4
	majorMap      = 5
)

// These values of a first byte's low five bits say that the argument follows in one byte, or in eight.
const oneByte, eightBytes = 24, 27

// A cursor reads CBOR values. Once it has met one that it does not expect, it is lost and gives zeros.
type cursor struct {
	data []byte
	at   int
	lost bool
}

func (c *cursor) giveUp() { c.at, c.lost = len(c.data), true }

func (c *cursor) atEnd() bool { return !c.lost && c.at == len(c.data) }

// head reads the start of a value of one major type, and returns its argument if that is within a limit.
func (c *cursor) head(major byte, limit uint64) uint64 {
	if c.at >= len(c.data) {
		c.giveUp()
		return 0
	}
	info := c.data[c.at] - major<<5
	argument, end := uint64(info), c.at+1
	if info >= oneByte {
		end += 1 << (info & 3)
		if info > eightBytes || end > len(c.data) {
			c.giveUp()
			return 0
		}
		argument = bigEndian(c.data[c.at+1:], end-c.at-1)
	}
	if argument > limit {
		c.giveUp()
		return 0
	}
	c.at = end
	return argument
}

// bigEndian reads a number of 1 to 8 bytes. It avoids a loop where it can, as the CPU would mispredict the loop's end.
func bigEndian(data []byte, size int) (number uint64) {
	if len(data) >= 8 {
		return binary.BigEndian.Uint64(data) >> (64 - 8*size)
	}
	for _, each := range data[:size] {
		number = number<<8 | uint64(each)
	}
	return number
}

// skip passes over a byte, and reports whether it was the next. A key below 24 is one byte.
func (c *cursor) skip(next byte) bool {
	if c.at < len(c.data) && c.data[c.at] == next {
		c.at++
		return true
	}
	return false
}

// length reads the start of a string, an array or a map.
func (c *cursor) length(major byte) int { return int(c.head(major, uint64(len(c.data)-c.at))) }

func (c *cursor) number(limit uint64) uint64 { return c.head(majorUnsigned, limit) }

// content returns the bytes of a string, without copying them.
func (c *cursor) content(major byte) []byte {
	size := c.length(major)
	if size > len(c.data)-c.at {
		c.giveUp()
		return nil
	}
	c.at += size
	return c.data[c.at-size : c.at : c.at]
}

func (c *cursor) fill(array []byte) {
	content := c.content(majorBytes)
	if len(content) != len(array) {
		c.giveUp()
	}
	copy(array, content)
}

// yes reads true. False is never written.
func (c *cursor) yes() bool {
	const encodedTrue = 0xf5
	if !c.skip(encodedTrue) {
		c.giveUp()
	}
	return true
}

// fields reads a map. Its keys must be asked for in rising order.
type fields struct {
	*cursor
	left int
}

func (c *cursor) fields() fields { return fields{c, c.length(majorMap)} }

// has reports whether a key is the next, and then passes over it.
func (f *fields) has(key byte) bool {
	if f.left > 0 && f.skip(key) {
		f.left--
		return true
	}
	return false
}

// end gives up on a map with other keys than were asked for.
func (f *fields) end() {
	if f.left > 0 {
		f.giveUp()
	}
}

// quickEnvelope decodes an envelope. Its body is a part of data, not a copy.
func quickEnvelope(data []byte) (wrapped envelope, ok bool) {
	c := cursor{data: data}
	f := c.fields()
	if f.has(1) {
		c.header(&wrapped.Header)
	}
	wrapped.Compressed = f.has(2) && c.yes()
	if f.has(3) {
		wrapped.Body = c.content(majorBytes)
	}
	f.end()
	return wrapped, c.atEnd()
}

func (c *cursor) header(h *Header) {
	f := c.fields()
	if f.has(1) {
		h.PolicyVersion = int(c.number(math.MaxInt))
	}
	if f.has(2) {
		c.fill(h.Log[:])
	}
	if f.has(3) {
		c.fill(h.Epoch[:])
	}
	if f.has(4) {
		h.Seq = Seq(c.number(math.MaxUint64))
	}
	if f.has(5) {
		h.WallMS = int64(c.number(math.MaxInt64))
	}
	if f.has(6) {
		h.Time = time.Duration(c.number(math.MaxInt64))
	}
	if f.has(7) {
		c.fill(h.Prev[:])
	}
	if f.has(8) {
		h.Base = Seq(c.number(math.MaxUint64))
	}
	if f.has(9) {
		h.Part = int(c.number(math.MaxInt))
	}
	h.More = f.has(10) && c.yes()
	h.Decided = f.has(11) && c.yes()
	f.end()
}

// quickEvents decodes a commit's body.
func (o *Opener) quickEvents(body []byte) (list []Event, ok bool) {
	c := cursor{data: body}
	list, o.beats, o.verdicts = o.list[:0], o.beats[:0], o.verdicts[:0]
	for range c.head(majorArray, maxEvents) {
		const pair = majorArray<<5 | 2
		if !c.skip(pair) {
			return nil, false
		}
		known := kindByCode[uint16(c.number(math.MaxUint16))]
		if known == nil || isLongList(body[c.at:]) {
			return nil, false
		}
		list = o.run(&c, known, list)
		if c.lost || len(list) > maxEvents {
			return nil, false
		}
	}
	o.list = list
	return list, c.atEnd()
}

var (
	heartbeats      = KindOf(&Heartbeat{}).code
	nodeVerdicts    = KindOf(&NodeVerdict{}).code
	checkpointParts = KindOf(&CheckpointPart{}).code
)

func (o *Opener) run(c *cursor, known *Kind, list []Event) []Event {
	start, before := *c, len(list)
	switch known.code {
	case heartbeats:
		beats := extend(&o.beats, c.length(majorArray))
		list = slices.Grow(list, len(beats))
		for i := range beats {
			o.heartbeat(c, &beats[i])
			list = append(list, &beats[i])
		}
	case nodeVerdicts:
		verdicts := extend(&o.verdicts, c.length(majorArray))
		list = slices.Grow(list, len(verdicts))
		for i := range verdicts {
			o.nodeVerdict(c, &verdicts[i])
			list = append(list, &verdicts[i])
		}
	case checkpointParts:
		list, o.lent = append(list, c.checkpointPart()), true
	default:
		c.giveUp()
	}
	if !c.lost {
		return list
	}
	*c = start
	list, rest, err := known.decode(c.data[c.at:], list[:before])
	c.at = len(c.data) - len(rest)
	if err != nil {
		c.giveUp()
		return nil
	}
	for _, event := range list[before:] {
		o.shareTexts(event)
	}
	return list
}

// shareTexts makes equal type names and totals share memory, which speeds up every pass over all nodes.
func (o *Opener) shareTexts(event Event) {
	switch e := event.(type) {
	case *InstanceSeen:
		e.Instance.Type = o.name([]byte(e.Instance.Type))
	case *RayJoined:
		for i, each := range e.Life.Total {
			e.Life.Total[i].Name = o.name([]byte(each.Name))
		}
		if len(o.total) > 0 && slices.Equal(e.Life.Total, o.total) {
			e.Life.Total = o.total
		}
		o.total = e.Life.Total
	}
}

// extend returns count zero values from the end of a buffer. Values that it returned earlier stay valid.
func extend[T any](buffer *[]T, count int) []T {
	if count > cap(*buffer)-len(*buffer) {
		*buffer = make([]T, 0, count+len(*buffer))
	}
	*buffer = (*buffer)[:len(*buffer)+count]
	taken := (*buffer)[len(*buffer)-count:]
	clear(taken)
	return taken
}

func (o *Opener) heartbeat(c *cursor, beat *Heartbeat) {
	f := c.fields()
	if f.has(1) {
		beat.Node = NodeID(c.number(math.MaxUint32))
	}
	if f.has(2) {
		beat.Activity = Activity(c.number(math.MaxUint8))
	}
	if f.has(3) {
		beat.InUse = o.resources(c)
	}
	if f.has(4) {
		beat.IdleFor = time.Duration(c.number(math.MaxInt64))
	}
	beat.Reserved = f.has(5) && c.yes()
	if f.has(6) {
		beat.Door = Door(c.number(math.MaxUint8))
	}
	f.end()
}

// checkpointPart reads a run of one part, without copying its data.
func (c *cursor) checkpointPart() *CheckpointPart {
	if c.length(majorArray) != 1 {
		c.giveUp()
	}
	part, f := &CheckpointPart{}, c.fields()
	if f.has(1) {
		part.Index = int(c.number(math.MaxInt))
	}
	if f.has(2) {
		part.Count = int(c.number(math.MaxInt))
	}
	if f.has(3) {
		part.Data = c.content(majorBytes)
	}
	f.end()
	return part
}

// nodeVerdict leaves a verdict that has shares to the library.
func (o *Opener) nodeVerdict(c *cursor, verdict *NodeVerdict) {
	f := c.fields()
	if f.has(1) {
		verdict.Node = NodeID(c.number(math.MaxUint32))
	}
	if f.has(2) {
		verdict.Reasons = KeepReasons(c.number(math.MaxUint64))
	}
	if f.has(3) {
		verdict.Due = time.Duration(c.number(math.MaxInt64))
	}
	if f.has(4) {
		verdict.Wanted = RemovalReason(o.name(c.content(majorText)))
	}
	if f.has(6) {
		verdict.UpdateWaits = KeepReasons(c.number(math.MaxUint64))
	}
	f.end()
}

// resources decodes through a small cache, so that equal encodings mostly share one value.
func (o *Opener) resources(c *cursor) Resources {
	const pair, most, mix = majorArray<<5 | 2, 64, 0x9e3779b97f4a7c15
	start, hash := c.at, uint64(0)
	count := c.head(majorArray, most)
	for range count {
		if !c.skip(pair) {
			c.giveUp()
		}
		hash += uint64(len(c.content(majorText)))
		hash = (hash + c.number(math.MaxInt64)) * mix
	}
	if c.lost {
		return nil
	}
	encoded, seen := c.data[start:c.at], &o.uses[hash>>(64-useBits)]
	if string(seen.encoded) == string(encoded) {
		return seen.value
	}
	seen.encoded, seen.value = append(seen.encoded[:0], encoded...), make(Resources, count)
	again := cursor{data: encoded}
	for i := range again.length(majorArray) {
		again.skip(pair)
		seen.value[i].Name = o.name(again.content(majorText))
		seen.value[i].Amount = Amount(again.number(math.MaxInt64))
	}
	return seen.value
}

// name converts bytes to a string, and reuses a recent equal string if there is one.
func (o *Opener) name(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	// Strings that share memory compare faster, so the most common name is returned as the constant.
	if string(text) == CPU {
		return CPU
	}
	seen := &o.names[(len(text)+int(text[0])+int(text[len(text)-1]))%len(o.names)]
	if *seen != string(text) {
		*seen = string(text)
	}
	return *seen
}
