package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// An expectation is what must be so at a moment. What it leaves out is not checked.
type expectation struct {
	// Workers and Launched count the cloud's instances: those that are on the bill, and all that launches have made.
	Workers    *bound           `json:"workers"`
	Launched   *bound           `json:"launched"`
	LaunchedOf map[string]bound `json:"launched_of"`
	LaunchedIn map[string]bound `json:"launched_in"`
	// Stopped counts the stopped workers that are left.
	Stopped *bound `json:"stopped"`
	// Finished and Killed count the tasks that ran to their end, and those that lost their node.
	Finished *bound `json:"finished"`
	Killed   *bound `json:"killed"`
	// Closed counts the workers whose CPUs are lowered in Ray, and Expired what expiries have ended.
	Closed  *bound `json:"closed"`
	Expired *bound `json:"expired"`
	// Problems counts what `status --check` would fail for.
	Problems *bound `json:"problems"`
	// Kept and Removed count nodes by reason code, and Waiting the copies of demand.
	Kept    map[string]bound `json:"kept"`
	Removed map[string]bound `json:"removed"`
	Waiting map[string]bound `json:"waiting"`
	// Finding is the code of the first finding of `why`, or "none".
	Finding string `json:"finding"`
	// Mentions are texts that `status` must give, or `why` alone or for some node or demand.
	Mentions []string `json:"mentions"`
}

// The reason codes that expectations may name, and that a long soak must reach.
var (
	keepCodes    = (^events.KeepReasons(0)).Codes()
	removalCodes = events.RemovalReasons()
	waitCodes    = events.WaitReasons()
	typeCodes    = events.TypeReasons()
)

// check refuses misspelt names, of which none would be counted, so that "0" and "at most" would always hold.
func (e *expectation) check(types, subnets []string) error {
	if e == nil {
		return nil
	}
	return cmp.Or(checkNames("launched_of", e.LaunchedOf, types), checkNames("launched_in", e.LaunchedIn, subnets),
		checkNames("kept", e.Kept, keepCodes),
		checkNames("removed", e.Removed, removalCodes), checkNames("waiting", e.Waiting, waitCodes))
}

func checkNames[Name ~string](key string, counts map[string]bound, known []Name) error {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if !slices.Contains(known, Name(name)) {
			return placed(fmt.Errorf("expect: %s: %q is none of %s", key, name, known), "expect", key, name)
		}
	}
	return nil
}

func (w *world) expect(e expectation) {
	state := w.watch.state
	if state == nil {
		w.fail("nothing can be expected before the daemon has started: move this entry to a later time")
		return
	}
	var met []string
	check := func(what string, wanted *bound, found int) {
		switch {
		case wanted == nil:
		case wanted.holds(found):
			met = append(met, fmt.Sprintf("%s %d", what, found))
		default:
			w.fail("expected %s %s%d, found %d", what, wanted.relation, wanted.value, found)
		}
	}
	checkEach := func(what string, wanted map[string]bound, found map[string]int) {
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			check(what+" "+name, new(wanted[name]), found[name])
		}
	}
	kept, waiting := map[string]int{}, map[string]int{}
	for _, node := range state.Nodes() {
		kept[node.Verdict.Reasons.String()]++
	}
	for _, each := range state.Demands() {
		if each.Demand.Kind != events.DemandRequest || each.Verdict.Reason != events.WaitFitsExisting {
			waiting[string(each.Verdict.Reason)] += each.Demand.Count
		}
	}
	check("workers", e.Workers, len(w.cloud.living()))
	check("launched", e.Launched, w.cloud.launchedInAll())
	checkEach("launched", e.LaunchedOf, w.cloud.launched)
	checkEach("launched in", e.LaunchedIn, w.cloud.launchedIn)
	check("stopped", e.Stopped, len(w.cloud.stopped))
	check("finished", e.Finished, w.ray.finished)
	check("killed", e.Killed, w.ray.killed)
	check("closed", e.Closed, len(w.ray.closed()))
	check("expired", e.Expired, w.ray.expired)
	answers := w.ask(e)
	check("problems", e.Problems, answers.Problems)
	switch first := cmp.Or(answers.Finding, "none"); e.Finding {
	case "":
	case first:
		met = append(met, "first finding "+first)
	default:
		w.fail("expected first finding %s, found %s", e.Finding, first)
	}
	checkEach("kept as", e.Kept, kept)
	checkEach("removed as", e.Removed, w.watch.removed)
	checkEach("waiting as", e.Waiting, waiting)
	for _, text := range e.Mentions {
		if strings.Contains(answers.Text, text) {
			met = append(met, fmt.Sprintf("why says %q", text))
		} else {
			w.fail("expected why to say %q", text)
		}
	}
	if len(met) > 0 {
		w.result.Checks = append(w.result.Checks, w.stamp("%s", strings.Join(met, ", ")))
	}
}

// ask reads the log only for an expectation that is about its answers.
func (w *world) ask(e expectation) Answers {
	if w.options.Ask == nil || (e.Problems == nil && e.Finding == "" && len(e.Mentions) == 0) {
		return Answers{}
	}
	answers, err := w.options.Ask(w.result.Log, w.watch.state)
	if err != nil {
		w.fail("the log cannot be asked: %v", err)
	}
	return answers
}

// bound is an expected number: exactly it, or at most or at least it.
type bound struct {
	relation string
	value    int
}

func (b *bound) UnmarshalJSON(data []byte) (err error) {
	text := textOf(data)
	for _, relation := range []string{"at most ", "at least "} {
		if rest, found := strings.CutPrefix(text, relation); found {
			b.relation, text = relation, rest
		}
	}
	b.value, err = strconv.Atoi(text)
	if err != nil {
		return fmt.Errorf(`%s is not a count: write 3, "at most 3" or "at least 3"`, data)
	}
	return nil
}

func (b bound) holds(found int) bool {
	switch b.relation {
	case "at most ":
		return found <= b.value
	case "at least ":
		return found >= b.value
	}
	return found == b.value
}
