package events

import (
	"fmt"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxBodySize bounds a commit's events before compression, and with it the memory that a hostile record can claim.
	maxBodySize = 4 << 20
	// maxValues bounds the CBOR values of a commit, and with them the memory that an event in pieces can claim.
	maxValues = 2 * maxBodySize
	// maxEvents bounds the events of one commit.
	maxEvents = 1 << 15
	// maxDepth bounds the nesting of CBOR values.
	maxDepth = 32
	// minCompressed is the size below which compression never pays.
	minCompressed = 128
)

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.UserBufferEncMode())
	decoding = decodingTo(maxDepth)
	// runDecoding is for a run's events, which lie two levels down in a body.
	runDecoding = decodingTo(maxDepth - 2)

	compressor = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<19), zstd.WithLowerEncoderMem(true)))
	decompressor = must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBodySize)))
)

func decodingTo(depth int) cbor.DecMode {
	// Names come from users, so text that is not UTF-8 must read back as it was written.
	return must(cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, IndefLength: cbor.IndefLengthForbidden, TagsMd: cbor.TagsForbidden,
		MaxArrayElements: maxValues, MaxMapPairs: maxValues, MaxNestedLevels: depth,
	}.DecMode())
}

// must is for constructors whose options are constants.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A run is consecutive events of one kind. Decoding them as one array saves a pass and an allocation each.
type run[T any] struct {
	_      struct{} `cbor:",toarray"`
	Code   uint16
	Events T
}

func encodeEvents(list []Event) ([]byte, error) {
	if len(list) > maxEvents {
		return nil, ErrTooLarge
	}
	var runs []run[[]Event]
	for start, end := 0, 0; start < len(list); start = end {
		goType := reflect.TypeOf(list[start])
		known := kindByType[goType]
		if known == nil {
			return nil, fmt.Errorf("%T is not an event", list[start])
		}
		for end < len(list) && reflect.TypeOf(list[end]) == goType {
			end++
		}
		runs = append(runs, run[[]Event]{Code: known.code, Events: list[start:end]})
	}
	return encoding.Marshal(runs)
}

var errTooManyEvents = fmt.Errorf("it holds more than %d events", maxEvents)

func decodeEvents(body []byte) ([]Event, error) {
	if len(body) > maxValues && countValues(body) > maxValues {
		return nil, fmt.Errorf("it holds more than %d values", maxValues)
	}
	if isLongList(body) {
		return nil, errTooManyEvents
	}
	var runs []run[cbor.RawMessage]
	if err := decoding.Unmarshal(body, &runs); err != nil {
		return nil, err
	}
	var list []Event
	for _, each := range runs {
		known := kindByCode[each.Code]
		if known == nil {
			list = append(list, &Unknown{Code: each.Code})
			continue
		}
		if isLongList(each.Events) {
			return nil, errTooManyEvents
		}
		var err error
		list, _, err = known.decode(each.Events, list)
		if err != nil {
			return nil, err
		}
		if len(list) > maxEvents {
			return nil, errTooManyEvents
		}
	}
	return list, nil
}

// decodeRun appends the events of the array that data begins with, and returns what follows it.
func decodeRun[T any](data []byte, into []Event) (list []Event, rest []byte, err error) {
	var values []T
	rest, err = runDecoding.UnmarshalFirst(data, &values)
	if err != nil {
		return nil, nil, err
	}
	for i := range values {
		into = append(into, &values[i])
	}
	return into, rest, nil
}

// isLongList reports whether a CBOR array has more entries than a commit may have events.
func isLongList(data []byte) bool {
	_, length, _ := readHead(data)
	return length > maxEvents
}

// countValues counts CBOR values at every depth. The decoder can only limit each list by itself.
func countValues(data []byte) (count int) {
	for ; len(data) > 0; count++ {
		major, argument, rest := readHead(data)
		if major == majorBytes || major == majorText {
			rest = rest[min(argument, uint64(len(rest))):]
		}
		data = rest
	}
	return count
}

// readHead reads the start of a CBOR value, as in section 3 of RFC 8949.
func readHead(data []byte) (major byte, argument uint64, rest []byte) {
	if len(data) == 0 {
		return 0, 0, nil
	}
	major, info, rest := data[0]>>5, data[0]&0x1f, data[1:]
	if info < oneByte || info > eightBytes {
		return major, uint64(info), rest
	}
	size := min(1<<(info-oneByte), len(rest))
	for _, each := range rest[:size] {
		argument = argument<<8 | uint64(each)
	}
	return major, argument, rest[size:]
}

func compress(body []byte) (stored []byte, compressed bool) {
	if len(body) >= minCompressed {
		if packed := compressor.EncodeAll(body, nil); len(packed) < len(body) {
			return packed, true
		}
	}
	return body, false
}
