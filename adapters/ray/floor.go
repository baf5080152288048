package ray

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

var (
	olderFloorKey = key{"", "autoscaler_resource_request"}
	// supersededKey lets a restarted daemon know which of the two forms was written last.
	supersededKey = key{ownNamespace, "superseded_request"}
)

// floor tracks request_resources, which has two forms. A driver picks one by the autoscaler v2 flag, which it reads
// once, and never clears the other. Each call replaces the one before, so the form that changed last counts. If no
// change was seen, the newer form counts, since the flag is only ever turned on.
type floor struct {
	started bool
	// older is the JSON in the key-value store, and newer the constraint in the state.
	olderText    []byte
	older, newer []events.Demand
	// superseded is the fingerprint of a constraint that the older form has replaced.
	superseded, saved, newerPrint string
}

func (f *floor) demands() []events.Demand {
	if f.newer == nil || f.superseded == f.newerPrint {
		return f.older
	}
	return f.newer
}

// update takes the newer form from each view. keys is nil unless the key-value store has just been read.
func (f *floor) update(ctx context.Context, h *head, newer []events.Demand, keys map[key][]byte, mayWrite bool) error {
	due := keys != nil
	if due {
		if err := f.takeOlder(ctx, h, keys[olderFloorKey]); err != nil {
			return err
		}
	}
	f.newer = newer
	if newer != nil {
		f.newerPrint = floorPrint(newer)
		if f.superseded != f.newerPrint {
			f.superseded = ""
		}
	}
	if due && mayWrite && f.superseded != f.saved {
		if err := h.put(ctx, supersededKey, []byte(f.superseded)); err != nil {
			return err
		}
		f.saved = f.superseded
	}
	return nil
}

func (f *floor) takeOlder(ctx context.Context, h *head, value []byte) error {
	switch {
	case !f.started:
		saved, err := h.get(ctx, supersededKey)
		if err != nil {
			return err
		}
		f.started, f.superseded, f.saved = true, string(saved), string(saved)
	case bytes.Equal(value, f.olderText):
		return nil
	default:
		f.superseded = f.newerPrint
	}
	f.olderText, f.older = value, parseOlderFloor(value)
	return nil
}

func floorPrint(demands []events.Demand) string {
	lines := make([]string, len(demands))
	for i, demand := range demands {
		lines[i] = fmt.Sprint(demand.Count, demand.Shape)
	}
	slices.Sort(lines)
	return fingerprint([]byte(strings.Join(lines, "\n")))
}

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}

// Python writes these though JSON has no such numbers.
var (
	notPositive = regexp.MustCompile(`": (NaN|-Infinity)([,}])`)
	infinite    = regexp.MustCompile(`": Infinity([,}])`)
)

// parseOlderFloor reads a list with one entry for each bundle, skipping what is no bundle.
func parseOlderFloor(value []byte) []events.Demand {
	if !json.Valid(value) {
		value = infinite.ReplaceAll(notPositive.ReplaceAll(value, []byte(`": 0$2`)), []byte(`": 1e300$1`))
	}
	var bundles []json.RawMessage
	if json.Unmarshal(value, &bundles) != nil {
		return nil
	}
	var demands []events.Demand
	places := map[string]int{}
	for _, bundle := range bundles {
		if at, seen := places[string(bundle)]; seen {
			demands[at].Count++
			continue
		}
		if demand, is := parseBundle(bundle); is {
			places[string(bundle)] = len(demands)
			demands = append(demands, demand)
		}
	}
	return demands
}

// parseBundle reads a map of numbers, or such a map beside a selector, as Ray 2.52 and 2.53 write it.
func parseBundle(text []byte) (demand events.Demand, is bool) {
	var bundle struct {
		Resources map[string]float64 `json:"resources"`
		Selector  events.Labels      `json:"label_selector"`
	}
	var plain map[string]float64
	if json.Unmarshal(text, &plain) == nil {
		bundle.Resources = plain
	} else if json.Unmarshal(text, &bundle) != nil {
		return demand, false
	}
	return events.Demand{
		Kind: events.DemandRequest, Count: 1, Form: events.FormOf(bundle.Resources),
		Shape: selecting(events.ResourcesOf(bundle.Resources), bundle.Selector),
	}, bundle.Resources != nil
}
