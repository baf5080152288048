// Package tpu knows the generations of Google's TPUs: how a slice is named, and how many hosts it has.
package tpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Resource is Ray's name for the chips of one host.
const Resource = "TPU"

const (
	// chipsPerHost holds for every slice of several hosts.
	chipsPerHost = 4
	// mostChips is several times the largest slice that is sold.
	mostChips = 1 << 15
)

type generation struct {
	// name is Ray's. aliases are those of the TPU API and of GKE.
	name         string
	aliases      []string
	coresPerChip int
	// largestHost is the most chips that a slice of one host has.
	largestHost int
}

var generations = []generation{
	{"v2", nil, 2, 4},
	{"v3", nil, 2, 4},
	{"v4", []string{"tpu-v4-podslice"}, 2, 4},
	{"v5p", []string{"tpu-v5p-slice"}, 2, 4},
	{"v5litepod", []string{"v5lite_pod", "tpu-v5-lite-device", "tpu-v5-lite-podslice"}, 1, 8},
	{"v6e", []string{"tpu-v6e-slice"}, 1, 8},
	{"v7x", []string{"tpu7x"}, 2, 4},
}

func generationOf(name string) (generation, bool) {
	at := slices.IndexFunc(generations, func(g generation) bool {
		return g.name == name || slices.Contains(g.aliases, name)
	})
	if at < 0 {
		return generation{}, false
	}
	return generations[at], true
}

// Slice is a size of one generation.
type Slice struct {
	generation generation
	chips      int
}

// OfType reads an accelerator type such as v4-16, whose number counts cores.
func OfType(acceleratorType string) (Slice, bool) {
	name, size, _ := strings.Cut(acceleratorType, "-")
	g, known := generationOf(name)
	cores, err := strconv.ParseUint(size, 10, 16)
	if !known || err != nil || cores == 0 || int(cores)%g.coresPerChip != 0 {
		return Slice{}, false
	}
	return Slice{generation: g, chips: int(cores) / g.coresPerChip}, true
}

// OfTopology reads a generation, under any of its names, and a topology such as 2x2x2, which counts chips.
func OfTopology(name, topology string) (Slice, bool) {
	g, known := generationOf(strings.ToLower(name))
	if !known {
		return Slice{}, false
	}
	chips := 1
	for side := range strings.SplitSeq(topology, "x") {
		length, err := strconv.ParseUint(side, 10, 16)
		chips *= int(length)
		if err != nil || chips == 0 || chips > mostChips {
			return Slice{}, false
		}
	}
	return Slice{generation: g, chips: chips}, true
}

// Type returns the accelerator type as Ray writes it.
func (s Slice) Type() string {
	return fmt.Sprintf("%s-%d", s.generation.name, s.chips*s.generation.coresPerChip)
}

// Hosts returns the number of machines.
func (s Slice) Hosts() int {
	if s.chips <= s.generation.largestHost {
		return 1
	}
	return (s.chips + chipsPerHost - 1) / chipsPerHost
}

// ChipsPerHost returns how much of [Resource] one host has.
func (s Slice) ChipsPerHost() int { return s.chips / s.Hosts() }

// HeadResource names the resource that Ray gives the first host of a slice, such as TPU-v4-16-head.
func HeadResource(acceleratorType string) string { return Resource + "-" + acceleratorType + "-head" }
