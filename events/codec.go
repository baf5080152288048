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
	// MaxEvents bounds the events of one commit.
	MaxEvents = 1 << 15
	// minCompressed is the size below which compression never pays.
	minCompressed = 128
)

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.UserBufferEncMode())
	// Names come from users, so text that is not UTF-8 must read back as it was written.
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())

	compressor = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<19), zstd.WithLowerEncoderMem(true)))
	decompressor = must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBodySize)))
)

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
	if len(list) > MaxEvents {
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

func decodeEvents(body []byte) ([]Event, error) {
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
		var err error
		if list, err = known.decode(each.Events, list); err != nil {
			return nil, err
		}
		if len(list) > MaxEvents {
			return nil, fmt.Errorf("it holds more than %d events", MaxEvents)
		}
	}
	return list, nil
}

func decodeRun[T any](data []byte, into []Event) ([]Event, error) {
	var values []T
	if err := decoding.Unmarshal(data, &values); err != nil {
		return nil, err
	}
	for i := range values {
		into = append(into, &values[i])
	}
	return into, nil
}

func compress(body []byte) (stored []byte, compressed bool) {
	if len(body) >= minCompressed {
		if packed := compressor.EncodeAll(body, nil); len(packed) < len(body) {
			return packed, true
		}
	}
	return body, false
}

func decompress(stored []byte) ([]byte, error) { return decompressor.DecodeAll(stored, nil) }
