package events

import (
	"math/rand/v2"
	"reflect"
	"testing"
)

// filled sets every field but those that are named, so that a new field cannot be missed.
func filled[T any](t testing.TB, but ...string) *T {
	var fill func(reflect.Value)
	count := int64(20)
	fill = func(v reflect.Value) {
		count++
		switch {
		case !v.CanSet():
		case v.CanInt():
			v.SetInt(count << (count % 40))
		case v.CanUint():
			v.SetUint(uint64(count))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(string(rune('a' + count)))
		case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
			if v.Kind() == reflect.Slice {
				v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			}
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		default:
			t.Fatalf("a %s cannot be filled", v.Type())
		}
	}
	value := reflect.ValueOf(new(T))
	fill(value.Elem())
	for _, name := range but {
		value.Elem().FieldByName(name).SetZero()
	}
	return value.Interface().(*T)
}

func samples(t testing.TB) [][]byte {
	beat, verdict := filled[Heartbeat](t), filled[NodeVerdict](t, "Shares")
	cpu := &Heartbeat{Node: 300, InUse: Resources{{Name: CPU, Amount: One}}}
	return [][]byte{
		must(encoding.Marshal(filled[struct {
			Header     Header `cbor:"1,keyasint"`
			Compressed bool   `cbor:"2,keyasint"`
			Body       []byte `cbor:"3,keyasint"`
		}](t))),
		must(encodeEvents([]Event{beat, cpu, cpu, &Heartbeat{}, verdict, &NodeVerdict{}, filled[CheckpointPart](t)})),
		must(encodeEvents([]Event{cpu, &ViewSeen{View: ViewRay}, beat, verdict, filled[NodeVerdict](t), cpu})),
	}
}

// agree holds all that is read quickly against the library, and reports whether anything was.
func agree(t *testing.T, o *Opener, data []byte) bool {
	wrapped, isEnvelope := quickEnvelope(data)
	if isEnvelope {
		var want envelope
		if err := decoding.Unmarshal(data, &want); err != nil || !reflect.DeepEqual(wrapped, want) {
			t.Fatalf("%x: got %+v, and the library %+v, %v", data, wrapped, want, err)
		}
	}
	list, isBody := o.quickEvents(data)
	if isBody {
		want, err := decodeEvents(data)
		if err != nil || len(list) != len(want) || (len(list) > 0 && !reflect.DeepEqual(list, want)) {
			t.Fatalf("%x: got %+v, and the library %+v, %v", data, list, want, err)
		}
	}
	return isEnvelope || isBody
}

func TestTheQuickDecoderKnowsEveryField(t *testing.T) {
	for _, data := range samples(t) {
		if !agree(t, new(Opener), data) {
			t.Errorf("%x is left to the library", data)
		}
	}
	o := new(Opener)
	if list, _ := o.quickEvents(samples(t)[1]); list[0] != &o.beats[0] || list[4] != &o.verdicts[0] || !o.lent {
		t.Error("a run is left to the library")
	}
}

func TestTheQuickDecoderAgreesWithTheLibraryOnDamage(t *testing.T) {
	o, dice := new(Opener), rand.New(rand.NewPCG(1, 1))
	for _, data := range samples(t) {
		for at := range data {
			agree(t, o, data[:at])
			for value := range 256 {
				damaged := append([]byte{}, data...)
				damaged[at] = byte(value)
				agree(t, o, damaged)
				damaged[dice.IntN(len(data))] ^= 1 << dice.IntN(8)
				agree(t, o, damaged)
			}
		}
	}
}

func TestARunIsNestedNoDeeperThanTheLibraryAllows(t *testing.T) {
	var nested any = 0
	for depth := range 40 {
		nested = []any{nested}
		body := must(encoding.Marshal([]any{[]any{heartbeats, []any{map[int]any{77: nested}}}}))
		if accepted := agree(t, new(Opener), body); accepted != (depth < 28) {
			t.Errorf("at depth %d: %t", depth, accepted)
		}
	}
}

func FuzzQuickDecoder(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	o := new(Opener)
	f.Fuzz(func(t *testing.T, data []byte) { agree(t, o, data) })
}
