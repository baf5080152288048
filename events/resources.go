package events

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Amount is a quantity of a resource in ten-thousandths, the resolution that Ray uses.
type Amount int64

const (
	// One is one whole CPU, GPU or byte.
	One Amount = 10_000
	// MaxAmount is the largest amount, about 419 TiB of memory. Two of them add up without overflow.
	MaxAmount Amount = 1<<62 - 1
)

// Resources that tidelog's rules know by name.
const (
	CPU               = "CPU"
	GPU               = "GPU"
	Memory            = "memory"
	ObjectStoreMemory = "object_store_memory"
)

// ImplicitPrefix starts the names of Ray's implicit resources. Every node has 1 of each, and does not report it.
const ImplicitPrefix = "node:__internal_implicit_resource_"

// IsAccelerator reports whether a resource counts devices, of any of the kinds that Ray detects.
func IsAccelerator(name string) bool {
	switch name {
	case GPU, "TPU", "neuron_cores", "NPU", "HPU", "RBLN":
		return true
	}
	return false
}

// AmountOf rounds a number to an Amount. NaN and negative numbers become zero, and huge ones MaxAmount.
func AmountOf(value float64) Amount {
	switch {
	case !(value > 0):
		return 0
	case value >= float64(MaxAmount/One):
		return MaxAmount
	}
	// Scaling the whole part as a float would lose the last digits of a large memory size.
	whole, fraction := math.Modf(value)
	return Amount(whole)*One + Amount(math.Round(fraction*float64(One)))
}

// Float returns the amount in whole units.
func (a Amount) Float() float64 { return float64(a/One) + float64(a%One)/float64(One) }

// String gives the shortest decimal form, such as "0.25".
func (a Amount) String() string { return string(a.appendTo(nil)) }

func (a Amount) appendTo(text []byte) []byte {
	if a%One == 0 {
		return strconv.AppendInt(text, int64(a/One), 10)
	}
	return strconv.AppendFloat(text, a.Float(), 'f', -1, 64)
}

// MarshalJSON writes the amount in whole units.
func (a Amount) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON reads an amount in whole units.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var value float64
	err := json.Unmarshal(data, &value)
	*a = AmountOf(value)
	return err
}

// Resource is a named amount.
type Resource struct {
	_      struct{} `cbor:",toarray"`
	Name   string
	Amount Amount
}

// Resources is a set of positive amounts, sorted by name. Zero and absent mean the same.
// Values are shared freely, so they are never changed in place.
type Resources []Resource

// ResourcesOf converts amounts in whole units, leaving out those that round to zero.
func ResourcesOf(values map[string]float64) Resources {
	var result Resources
	for name, value := range values {
		if amount := AmountOf(value); amount > 0 {
			result = append(result, Resource{Name: name, Amount: amount})
		}
	}
	slices.SortFunc(result, func(a, b Resource) int { return strings.Compare(a.Name, b.Name) })
	return result
}

// Get returns the amount of a resource, or zero.
func (r Resources) Get(name string) Amount {
	const short = 8
	for len(r) > short {
		if half := len(r) / 2; name < r[half].Name {
			r = r[:half]
		} else {
			r = r[half:]
		}
	}
	for i := range r {
		if r[i].Name == name {
			return r[i].Amount
		}
	}
	return 0
}

// With returns a copy in which name has the given amount.
func (r Resources) With(name string, amount Amount) Resources {
	result := slices.Clone(r)
	byName := func(a Resource, name string) int { return strings.Compare(a.Name, name) }
	at, found := slices.BinarySearchFunc(r, name, byName)
	if found {
		result = slices.Delete(result, at, at+1)
	}
	if amount > 0 {
		result = slices.Insert(result, at, Resource{Name: name, Amount: amount})
	}
	return result
}

// Plus returns the sum, with each amount held at MaxAmount.
func (r Resources) Plus(other Resources) Resources {
	if len(other) == 0 {
		return r
	}
	sum := make(Resources, 0, max(len(r), len(other)))
	for _, each := range other {
		for ; len(r) > 0 && r[0].Name <= each.Name; r = r[1:] {
			if r[0].Name == each.Name {
				each.Amount = min(MaxAmount, each.Amount+r[0].Amount)
			} else {
				sum = append(sum, r[0])
			}
		}
		sum = append(sum, each)
	}
	return append(sum, r...)
}

// Times returns what some copies take together.
func (r Resources) Times(copies int) (product Resources) {
	for _, each := range r {
		each.Amount = AmountOf(each.Amount.Float() * float64(copies))
		if each.Amount > 0 {
			product = append(product, each)
		}
	}
	return product
}

// Minus returns what is left of r once other is taken from it.
func (r Resources) Minus(other Resources) Resources {
	var result Resources
	for _, each := range r {
		each.Amount -= other.Get(each.Name)
		if each.Amount > 0 {
			result = append(result, each)
		}
	}
	return result
}

// Covers reports whether r has at least as much of everything as need.
func (r Resources) Covers(need Resources) bool {
	return !slices.ContainsFunc(need, func(each Resource) bool { return r.Get(each.Name) < each.Amount })
}

// Lacks returns the first part of a need for which a node with these totals is too small.
func (r Resources) Lacks(need Resources) (Resource, bool) {
	for _, each := range need {
		implicit := each.Amount <= One && strings.HasPrefix(each.Name, ImplicitPrefix)
		if !implicit && r.Get(each.Name) < each.Amount {
			return each, true
		}
	}
	return Resource{}, false
}

// Max returns the larger amount of each resource.
func (r Resources) Max(other Resources) Resources { return r.Plus(other.Minus(r)) }

// Min returns the smaller amount of each resource.
func (r Resources) Min(other Resources) Resources { return r.Minus(r.Minus(other)) }

// Accelerators returns the number of devices of all kinds.
func (r Resources) Accelerators() (devices Amount) {
	for _, each := range r {
		if IsAccelerator(each.Name) {
			devices = min(MaxAmount, devices+each.Amount)
		}
	}
	return devices
}

// Floats returns the amounts in whole units.
func (r Resources) Floats() map[string]float64 {
	result := make(map[string]float64, len(r))
	for _, each := range r {
		result[each.Name] = each.Amount.Float()
	}
	return result
}

// String gives the form "{CPU: 1, GPU: 0.5}". Different values never give the same text.
func (r Resources) String() string {
	const usualLength = 64
	text := append(make([]byte, 0, usualLength), '{')
	for i, each := range r {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = each.Amount.appendTo(append(append(text, word(each.Name)...), ": "...))
	}
	return string(append(text, '}'))
}

// MarshalJSON writes an object of amounts in whole units.
func (r Resources) MarshalJSON() ([]byte, error) { return json.Marshal(r.Floats()) }

// UnmarshalJSON reads an object of amounts in whole units.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var values map[string]float64
	err := json.Unmarshal(data, &values)
	*r = ResourcesOf(values)
	return err
}

// word quotes a name that could be taken for the punctuation around it.
func word(name string) string {
	if name == "" || strings.ContainsFunc(name, func(c rune) bool {
		letter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
		return !letter && (c <= ' ' || c > '~' || strings.ContainsRune(`{}(),"|=!`, c))
	}) {
		return strconv.Quote(name)
	}
	return name
}
