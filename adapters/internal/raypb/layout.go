package raypb

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A layout maps a message's field numbers from one schema to another. Fields that it lacks are dropped. It is nil if
// the message can pass as it is.
type layout map[protowire.Number]move

type move struct {
	to    protowire.Number
	inner layout
	// channels has Ray's number for each of ours, if the field is a channel and they differ.
	channels map[uint64]uint64
}

// layoutOf returns the layout from one of our messages to Ray's.
func layoutOf(ours, theirs protoreflect.MessageDescriptor) (layout, error) {
	result, partners, unchanged := layout{}, partnersIn(ours, theirs), true
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		partner := partners[field.Number()]
		if partner == nil && proto.GetExtension(field.Options(), E_Vital).(bool) {
			return nil, fmt.Errorf("its %s has no %s", theirs.Name(), nameInRay(field))
		} else if partner == nil {
			// Another field in its place must not be taken for it.
			unchanged = unchanged && theirs.Fields().ByNumber(field.Number()) == nil
			continue
		}
		next, err := moveOf(field, partner)
		if err != nil {
			return nil, err
		}
		result[field.Number()] = next
		unchanged = unchanged && next.to == field.Number() && next.inner == nil && next.channels == nil
	}
	if unchanged {
		return nil, nil
	}
	return result, nil
}

func moveOf(field, partner protoreflect.FieldDescriptor) (result move, err error) {
	result.to = partner.Number()
	switch {
	case field.Message() != nil:
		result.inner, err = layoutOf(field.Message(), partner.Message())
	case field.Enum() == Channel(0).Descriptor() && partner.Enum() != nil:
		result.channels, err = channelsIn(partner.Enum())
	}
	return result, err
}

// channelsIn maps our channels to Ray's by name, and fails if one is missing. A message on a channel that the GCS does
// not have can abort it.
func channelsIn(theirs protoreflect.EnumDescriptor) (map[uint64]uint64, error) {
	numbers, unchanged := map[uint64]uint64{}, true
	for _, channel := range []Channel{Channel_GCS_WORKER_DELTA_CHANNEL, Channel_RAY_LOG_CHANNEL} {
		value := theirs.Values().ByName(protoreflect.Name(channel.String()))
		if value == nil {
			return nil, fmt.Errorf("it has no %s", channel)
		}
		numbers[uint64(channel)], unchanged = uint64(value.Number()), unchanged && value.Number() == channel.Number()
	}
	if unchanged {
		return nil, nil
	}
	return numbers, nil
}

// partnersIn finds our fields in Ray's message by their names. Ray also renames fields in place, so in a message
// where no field has moved, an unclaimed one with the same number and type will do.
func partnersIn(ours, theirs protoreflect.MessageDescriptor) map[protowire.Number]protoreflect.FieldDescriptor {
	partners, claimed := map[protowire.Number]protoreflect.FieldDescriptor{}, map[protowire.Number]bool{}
	var unmatched []protoreflect.FieldDescriptor
	moved := false
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		if partner := theirs.Fields().ByName(nameInRay(field)); alike(field, partner) {
			partners[field.Number()], claimed[partner.Number()] = partner, true
			moved = moved || partner.Number() != field.Number()
		} else {
			unmatched = append(unmatched, field)
		}
	}
	for _, field := range unmatched {
		partner := theirs.Fields().ByNumber(field.Number())
		if !moved && !claimed[field.Number()] && alike(field, partner) {
			partners[field.Number()] = partner
		}
	}
	return partners
}

func nameInRay(field protoreflect.FieldDescriptor) protoreflect.Name {
	return cmp.Or(protoreflect.Name(proto.GetExtension(field.Options(), E_As).(string)), field.Name())
}

func alike(field, partner protoreflect.FieldDescriptor) bool {
	return partner != nil && encodingOf(field.Kind()) == encodingOf(partner.Kind()) &&
		(field.Cardinality() == protoreflect.Repeated) == (partner.Cardinality() == protoreflect.Repeated)
}

// encodingOf gives one kind for all that have the same wire encoding.
func encodingOf(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.BoolKind, protoreflect.EnumKind, protoreflect.Int32Kind, protoreflect.Uint32Kind,
		protoreflect.Uint64Kind:
		return protoreflect.Int64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}

// reversed returns the layout from Ray's message to ours. Channels are not mapped back, as none is read from a reply.
func (l layout) reversed() layout {
	if l == nil {
		return nil
	}
	result := make(layout, len(l))
	for from, each := range l {
		result[each.to] = move{to: from, inner: each.inner.reversed()}
	}
	return result
}

// rewrite gives an encoded message the other side's numbers.
func (l layout) rewrite(data []byte) ([]byte, error) {
	if l == nil {
		return data, nil
	}
	result := make([]byte, 0, len(data))
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		data = data[size:]
		next, wanted := l[number]
		if !wanted {
			continue
		}
		result = protowire.AppendTag(result, next.to, kind)
		switch {
		case next.inner != nil && kind == protowire.BytesType:
			content, _ := protowire.ConsumeBytes(value)
			content, err := next.inner.rewrite(content)
			if err != nil {
				return nil, err
			}
			result = protowire.AppendBytes(result, content)
		case next.channels != nil:
			channel, _ := protowire.ConsumeVarint(value)
			result = protowire.AppendVarint(result, next.channels[channel])
		default:
			result = append(result, value...)
		}
	}
	return result, nil
}
