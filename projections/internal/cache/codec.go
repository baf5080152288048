package cache

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// Values are stored as their exported fields in order, with no names or types, and each text only once. That reads
// back several times faster than CBOR, and the same texts share their memory. Both directions panic at what they
// cannot handle.

type encoder struct {
	data  []byte
	texts map[string]uint64
}

// encode appends a value to data.
func encode(data []byte, value any) []byte {
	e := encoder{data: data, texts: map[string]uint64{}}
	e.value(reflect.ValueOf(value))
	return e.data
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func (e *encoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		e.flag(v.Bool())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		e.number(uint64(v.Int()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		e.number(v.Uint())
	case reflect.Float64:
		e.number(math.Float64bits(v.Float()))
	case reflect.String:
		e.text(v.String())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				e.value(field)
			}
		}
	case reflect.Array:
		e.elements(v)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		e.flag(!v.IsNil())
		if !v.IsNil() {
			e.referent(v)
		}
	default:
		panic(fmt.Sprintf("a %s cannot be cached", v.Type()))
	}
}

func (e *encoder) referent(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		e.value(v.Elem())
	case reflect.Slice:
		e.number(uint64(v.Len()))
		e.elements(v)
	default:
		e.number(uint64(v.Len()))
		for key, value := range v.Seq2() {
			e.value(key)
			e.value(value)
		}
	}
}

func (e *encoder) elements(v reflect.Value) {
	for i := range v.Len() {
		e.value(v.Index(i))
	}
}

// text writes the number of a text, and after a new number the text itself. The empty one has 0.
func (e *encoder) text(text string) {
	if text == "" {
		e.number(0)
		return
	}
	if number, known := e.texts[text]; known {
		e.number(number)
		return
	}
	e.texts[text] = uint64(len(e.texts) + 1)
	e.number(uint64(len(e.texts)))
	e.number(uint64(len(text)))
	e.data = append(e.data, text...)
}

type decoder struct {
	data  []byte
	at    int
	texts []string
}

// decode fills the zero value that result points to, and ignores any further data.
func decode(data []byte, result any) {
	d := decoder{data: data, texts: []string{""}}
	d.value(reflect.ValueOf(result).Elem())
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data[d.at:])
	if size <= 0 {
		panic("a cached value is cut short")
	}
	d.at += size
	return n
}

func (d *decoder) length() int {
	n := d.number()
	if n > uint64(len(d.data)-d.at) {
		panic("a cached list is cut short")
	}
	return int(n)
}

func (d *decoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(d.number() != 0)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt(int64(d.number()))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		v.SetUint(d.number())
	case reflect.Float64:
		v.SetFloat(math.Float64frombits(d.number()))
	case reflect.String:
		v.SetString(d.text())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				d.value(field)
			}
		}
	case reflect.Array:
		d.elements(v)
	default:
		if d.number() != 0 {
			d.referent(v)
		}
	}
}

func (d *decoder) referent(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem())
	case reflect.Slice:
		length := d.length()
		v.Grow(max(1, length)) // an empty list is not to come back as nil
		v.SetLen(length)
		d.elements(v)
	default:
		length := d.length()
		v.Set(reflect.MakeMapWithSize(v.Type(), length))
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for range length {
			key.SetZero()
			value.SetZero()
			d.value(key)
			d.value(value)
			v.SetMapIndex(key, value)
		}
	}
}

func (d *decoder) elements(v reflect.Value) {
	for i := range v.Len() {
		d.value(v.Index(i))
	}
}

func (d *decoder) text() string {
	number := d.number()
	if number == uint64(len(d.texts)) {
		length := d.length()
		d.texts = append(d.texts, string(d.data[d.at:d.at+length]))
		d.at += length
	}
	return d.texts[number]
}
