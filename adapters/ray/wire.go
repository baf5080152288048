package ray

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields walks one protobuf message without allocating.
type fields struct {
	rest []byte
	err  error

	// The current field. Its value is in number or in bytes, by its type; whole is the field with its tag.
	tag    uint64
	number uint64
	bytes  []byte
	whole  []byte
}

// A tag is a field's number times eight, plus its wire type. Matching on both skips a field of an
// unexpected type, as generated code does.
const (
	varint    = uint64(protowire.VarintType)
	double    = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	// Nearly every field of a node has a one-byte tag and a one-byte length.
	if rest := f.rest; len(rest) > 1 && rest[0]&0x87 == byte(delimited) && rest[0] > 7 && rest[1] < 0x80 {
		if end := 2 + int(rest[1]); end <= len(rest) {
			f.tag, f.bytes, f.whole, f.rest = uint64(rest[0]), rest[2:end], rest[:end], rest[end:]
			return true
		}
	}
	field, kind, start := protowire.ConsumeTag(f.rest)
	size := start
	if start >= 0 {
		switch value := f.rest[start:]; kind {
		case protowire.VarintType:
			f.number, size = protowire.ConsumeVarint(value)
		case protowire.Fixed64Type:
			f.number, size = protowire.ConsumeFixed64(value)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(value)
		default:
			size = protowire.ConsumeFieldValue(field, kind, value)
		}
	}
	if size < 0 {
		f.err, f.rest = protowire.ParseError(size), nil
		return false
	}
	f.tag, f.whole, f.rest = protowire.EncodeTag(field, kind), f.rest[:start+size], f.rest[start+size:]
	return true
}

// text copies bytes into a string that the log can store.
func text(data []byte) string { return strings.ToValidUTF8(string(data), "\uFFFD") }

// shortName is text for what users choose, cut to a length that cannot swell the log.
func shortName(data []byte) string {
	const longest = 200
	if len(data) > longest {
		return strings.ToValidUTF8(string(data[:longest]), "") + "…"
	}
	return text(data)
}
