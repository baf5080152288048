package events

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Surroundings are what a review of the settings must know of the provider.
type Surroundings struct {
	// LooksUp means that the daemon asks it for the prices and resources that are not written.
	LooksUp bool
	// Limits, if set, refuses the minimums and maximums of a schedule that the provider cannot keep.
	Limits func(scheduled *Policy) error
	// UncheckedLimits means that the written minimums and maximums must be checked too, as no config reader has done
	// so.
	UncheckedLimits bool
}

// Review looks at the settings together, as written and under every set of schedules that is ever in force.
// It returns the likely mistakes, and the first reason why they cannot be used, which is a [SettingError].
func (p *Policy) Review(around Surroundings) (doubts []*SettingError, fault error) {
	said := map[string]bool{}
	for _, active := range p.overlaps() {
		r := review{Policy: p.During(active), Surroundings: around, active: active}
		if len(active) > 0 || around.UncheckedLimits {
			r.limits(p)
		}
		r.costCap()
		r.resourceCaps()
		r.headroom()
		r.returns()
		for _, remark := range r.remarks {
			switch {
			case remark.fatal:
				return nil, r.place(remark)
			case !said[remark.text]:
				doubts, said[remark.text] = append(doubts, r.place(remark)), true
			}
		}
	}
	for i, schedule := range p.Schedules {
		if schedule.From == schedule.To && schedule.From > 0 {
			doubts = append(doubts, &SettingError{
				Path: []string{schedulesKey, strconv.Itoa(i), "to"},
				Err:  fmt.Errorf("schedules: entry %d: from and to are the same, so it lasts for 24 hours", i+1),
			})
		}
	}
	return doubts, nil
}

// A review is of the policy under one set of schedules.
type review struct {
	Policy
	Surroundings
	active  []int
	remarks []remark
}

type remark struct {
	key, text string
	fatal     bool
}

func (r *review) doubt(key, format string, args ...any) {
	r.remarks = append(r.remarks, remark{key: key, text: fmt.Sprintf(format, args...)})
}

func (r *review) refuse(key, format string, args ...any) {
	r.remarks = append(r.remarks, remark{key: key, text: fmt.Sprintf(format, args...), fatal: true})
}

// place locates a remark at its setting or, if it arises only under schedules, at the last of those.
func (r *review) place(each remark) *SettingError {
	if len(r.active) == 0 {
		return &SettingError{Path: []string{each.key}, Err: errors.New(each.text)}
	}
	numbers := make([]string, len(r.active))
	for i, position := range r.active {
		numbers[i] = strconv.Itoa(position + 1)
	}
	when := "during entry " + numbers[0]
	if len(numbers) > 1 {
		when = "where entries " + english.WordSeries(numbers, "and") + " overlap"
	}
	path := []string{schedulesKey, strconv.Itoa(slices.Max(r.active)), "set"}
	return &SettingError{Path: path, Err: fmt.Errorf("schedules: %s, %s", when, each.text)}
}

func (r *review) limits(written *Policy) {
	if r.Limits != nil {
		err := r.Limits(&r.Policy)
		if err != nil {
			r.refuse("", "%v", err)
		}
	}
	total := 0
	for _, t := range r.Types {
		total = min(Unlimited, total+t.MinWorkers)
		key := typePrefix + t.Name
		switch {
		case t.MinWorkers > t.MaxWorkers:
			r.refuse("", "node type %q has min_workers %d above max_workers %d: set both %s.min_workers and "+
				"%s.max_workers", t.Name, t.MinWorkers, t.MaxWorkers, key, key)
		case t.Slice:
		case t.Hosts > 1 && t.MinWorkers%t.Hosts != 0:
			r.doubt("", "node type %q has min_workers %d, which counts hosts and not replicas: use a multiple of %d",
				t.Name, t.MinWorkers, t.Hosts)
		case t.Hosts > 1 && t.MaxWorkers%t.Hosts != 0 && t.MaxWorkers < Unlimited &&
			t.MaxWorkers != written.Type(t.Name).MaxWorkers:
			r.doubt("", "node type %q has max_workers %d, which counts hosts and not replicas: use a multiple of %d",
				t.Name, t.MaxWorkers, t.Hosts)
		}
	}
	if total > r.MaxWorkers {
		r.refuse("", "the min_workers of all types come to %d, above the cluster's max_workers %d: "+
			"set a higher max_workers or lower minimums", total, r.MaxWorkers)
	}
}

// workers are the types that can be launched.
func (r *review) workers() []NodeType {
	return slices.DeleteFunc(slices.Clone(r.Types), func(t NodeType) bool { return t.MaxWorkers == 0 })
}

func (r *review) costCap() {
	if r.MaxCostPerHour == nil {
		return
	}
	var unpriced []string
	var minimums float64
	for _, t := range r.workers() {
		minimums += t.PricePerHour.Float() * float64(t.MinWorkers)
		if !t.Priced() {
			unpriced = append(unpriced, t.Name)
		}
		each := AmountOf(t.PricePerHour.Float() * float64(t.Workers(max(t.Hosts, 1))))
		if each > *r.MaxCostPerHour {
			r.doubt(costKey, "%s %s is below the %s that one %q costs, so none is launched",
				costKey, r.MaxCostPerHour, each, t.Name)
		}
	}
	switch {
	case len(unpriced) == 0:
	case r.LooksUp:
		r.doubt(costKey, "%s relies on looked-up prices for %s: a type is not launched while its price is not known, "+
			"unless it has a price_per_hour", costKey, typesText(unpriced))
	default:
		r.refuse(costKey, "%s needs a price for %s: set %s%s.price_per_hour",
			costKey, typesText(unpriced), typePrefix, unpriced[0])
	}
	if AmountOf(minimums) > *r.MaxCostPerHour {
		r.doubt(costKey, "%s %s is below the %s that min_workers cost, so the minimums are not met: "+
			"raise it or lower them", costKey, r.MaxCostPerHour, AmountOf(minimums))
	}
}

func typesText(names []string) string {
	const mostListed = 12
	var quoted []string
	for _, name := range names[:min(len(names), mostListed)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > mostListed {
		quoted = append(quoted, fmt.Sprint(len(names)-mostListed, " more"))
	}
	return english.PluralWord(len(names), "node type", "") + " " + english.WordSeries(quoted, "and")
}

// mayHave reports whether a type's nodes have an amount, or could turn out to.
func (r *review) mayHave(t NodeType, need Resource) bool {
	written := t.Resources.Get(need.Name)
	detected := need.Name == CPU || IsAccelerator(need.Name) || strings.HasPrefix(need.Name, "accelerator_type:")
	unknown := len(t.Resources) == 0 || countsBytes(need.Name) || r.LooksUp && detected
	return written >= need.Amount || written == 0 && unknown
}

func (r *review) resourceCaps() {
	workers := r.workers()
	for _, name := range slices.Sorted(maps.Keys(r.MaxResources)) {
		limit, minimums := r.MaxResources[name], 0.0
		for _, t := range workers {
			minimums += t.Resources.Get(name).Float() * float64(t.HostsIn(t.MinWorkers))
		}
		has := func(t NodeType) bool { return r.mayHave(t, Resource{Name: name, Amount: 1}) }
		switch {
		case !slices.ContainsFunc(workers, has):
			r.doubt(resourcesKey, "%s: no type of worker has %s, so that limit has no effect", resourcesKey, word(name))
		case tooFewBytes(name, limit):
			r.doubt(resourcesKey, "%s: %s %s", resourcesKey, name, inBytes)
		case AmountOf(minimums) > limit:
			r.doubt(resourcesKey, "%s: %s %s is below the %s that min_workers have, so the minimums are not met: "+
				"raise it or lower them", resourcesKey, word(name), limit, AmountOf(minimums))
		}
	}
}

const inBytes = "is counted in bytes, so this is less than 1 MiB: write a unit, as in 64GiB"

func tooFewBytes(name string, amount Amount) bool {
	return countsBytes(name) && amount > 0 && amount < One<<20
}

func (r *review) headroom() {
	workers := r.workers()
	for _, headroom := range r.Headroom {
		holds := func(t NodeType) bool {
			return !slices.ContainsFunc(headroom.Resources, func(need Resource) bool { return !r.mayHave(t, need) })
		}
		if !slices.ContainsFunc(workers, holds) {
			r.doubt(headroomKey, "%s: no type of worker can hold %s, so nothing is launched for it: "+
				"give the needs of one task, and their number as count", headroomKey, headroom.Resources)
		} else if most := r.mostRoom(headroom); most < headroom.Count && r.headroomIsSetHere() {
			r.doubt(headroomKey, "%s: the limits allow room for at most %d of %d x %s: "+
				"raise max_workers or the cap in the way, or lower the count",
				headroomKey, most, headroom.Count, headroom.Resources)
		}
		for _, need := range headroom.Resources {
			if tooFewBytes(need.Name, need.Amount) {
				r.doubt(headroomKey, "%s: %s %s", headroomKey, need.Name, inBytes)
			}
		}
	}
}

// returns warns of return_to_preferred_s without consolidate. A schedule that sets consolidate is enough.
func (r *review) returns() {
	const key = "return_to_preferred_s"
	setsIt := func(setting Setting) bool { return setting.Key == "consolidate" }
	scheduled := slices.ContainsFunc(r.Schedules, func(s Schedule) bool { return slices.ContainsFunc(s.Set, setsIt) })
	if r.ReturnToPreferred != nil && !r.Consolidate && !scheduled {
		r.doubt(key, "%s is set without consolidate, so a stream of tasks keeps the old node beside its successor: "+
			"set consolidate: true", key)
	}
}
