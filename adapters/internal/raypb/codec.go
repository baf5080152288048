package raypb

import (
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Raw is a message left in its wire form. Receiving into one reuses its memory.
type Raw []byte

// Codec is gRPC's protobuf codec, but it passes a *Raw through, and drops the fields that ray.proto lacks.
type Codec struct{}

// Name is the content subtype.
func (Codec) Name() string { return "proto" }

// Marshal encodes a *Raw or a generated message.
func (Codec) Marshal(message any) (mem.BufferSlice, error) {
	if raw, is := message.(*Raw); is {
		return mem.BufferSlice{mem.SliceBuffer(*raw)}, nil
	}
	data, err := proto.Marshal(message.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// Unmarshal decodes into a *Raw or a generated message.
func (Codec) Unmarshal(data mem.BufferSlice, message any) error {
	if raw, is := message.(*Raw); is {
		*raw = slices.Grow((*raw)[:0], data.Len())[:data.Len()]
		data.CopyTo(*raw)
		return nil
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(buffer.ReadOnlyData(), message.(proto.Message))
}
