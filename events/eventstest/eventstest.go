// Package eventstest makes arbitrary events, for tests of code that must take any.
package eventstest

import (
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Full returns an event of a kind with every field set.
func Full(kind events.Kind, dice *rand.Rand) events.Event { return build(kind, dice, 1) }

// Any returns an event whose fields come from a few values each, zero among them, so that it often
// refers to the same nodes, instances and launches as others do.
func Any(dice *rand.Rand) events.Event {
	kinds := events.Kinds()
	return build(kinds[dice.IntN(len(kinds))], dice, 0)
}

func build(kind events.Kind, dice *rand.Rand, least int) events.Event {
	event := kind.New()
	fill(reflect.ValueOf(event).Elem(), dice, least)
	return event
}

// vocabulary has the values of the string types that mean something.
var vocabulary = map[reflect.Type][]string{
	reflect.TypeFor[events.View]():          {"ray", "provider"},
	reflect.TypeFor[events.Role]():          {"worker", "worker", "head", "unmanaged"},
	reflect.TypeFor[events.InstanceState](): {"pending", "running", "failed", "gone"},
	reflect.TypeFor[events.ProblemClass]():  {"unknown", "throttled", "capacity", "denied"},
	reflect.TypeFor[events.UpdateMode]():    {"setup", "update", "sync", "recover"},
	reflect.TypeFor[events.RemovalReason](): {"idle", "outdated", "lost_contact", "setup_failed", "operator"},
	reflect.TypeFor[events.DemandKind]():    {"tasks", "placement_group", "requested"},
	reflect.TypeFor[events.BundleForm]():    {"", "node", "rest"},
	reflect.TypeFor[events.Strategy]():      {"PACK", "STRICT_PACK", "STRICT_SPREAD"},
	reflect.TypeFor[events.HolderKind]():    {"actor", "driver", "objects"},
}

func fill(value reflect.Value, dice *rand.Rand, least int) {
	small := least + dice.IntN(4)
	switch value.Interface().(type) {
	case events.UUID:
		value.Index(0).SetUint(uint64(small))
		return
	case time.Duration:
		value.SetInt(int64(time.Duration(small) * 10 * time.Second))
		return
	case map[string]events.Amount:
		value.Set(reflect.ValueOf(map[string]events.Amount{events.CPU: events.Amount(small) * events.One}))
		return
	case events.Resources:
		amounts := map[string]float64{events.CPU: float64(small), events.GPU: 0.6 * float64(dice.IntN(3))}
		value.Set(reflect.ValueOf(events.ResourcesOf(amounts)))
		return
	}
	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(small > 1 || least > 0)
	case reflect.Int, reflect.Int64:
		value.SetInt(int64(small))
	case reflect.Uint8, reflect.Uint32, reflect.Uint64:
		value.SetUint(uint64(small))
	case reflect.String:
		if words := vocabulary[value.Type()]; words != nil {
			value.SetString(words[dice.IntN(len(words))])
		} else {
			value.SetString([]string{"", "a", "b", "c", "d"}[small])
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), dice, least)
	case reflect.Map:
		value.Set(reflect.ValueOf(events.Labels{"a": "b"}))
	case reflect.Slice:
		if small > 0 {
			value.Set(reflect.MakeSlice(value.Type(), min(small, 2), 2))
		}
		for i := range value.Len() {
			fill(value.Index(i), dice, least)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				fill(value.Field(i), dice, least)
			}
		}
	}
}
