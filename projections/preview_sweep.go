package projections

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// SweepEffect is the termination of the stopped workers of one type that fare alike.
type SweepEffect struct {
	Type      string          `json:"type"`
	Prospect  events.Prospect `json:"prospect"`
	Count     int             `json:"count"`
	Instances []string        `json:"instances"`
	When      commands.Timing `json:"when"`
	// Due is when the first of them would go, had the edit been made at the preview's time.
	Due time.Time `json:"due,omitzero"`
	// Anyway says that the config in force terminates them too.
	Anyway bool `json:"anyway"`
}

func (v view) compareSweeps(before, after []commands.StoppedFate) (swept, spared []SweepEffect) {
	anyway, still := instancesOf(before), instancesOf(after)
	calledOff := slices.DeleteFunc(slices.Clone(before), func(fate commands.StoppedFate) bool {
		return still[fate.Instance]
	})
	return v.groupSweeps(after, anyway), v.groupSweeps(calledOff, nil)
}

func instancesOf(fates []commands.StoppedFate) map[string]bool {
	instances := make(map[string]bool, len(fates))
	for _, fate := range fates {
		instances[fate.Instance] = true
	}
	return instances
}

func (v view) groupSweeps(fates []commands.StoppedFate, anyway map[string]bool) []SweepEffect {
	effects := []SweepEffect{}
	for _, fate := range fates {
		at := slices.IndexFunc(effects, func(e SweepEffect) bool {
			return e.Type == fate.Type && e.Prospect == fate.Prospect && e.Anyway == anyway[fate.Instance]
		})
		if at < 0 {
			at, effects = len(effects), append(effects, SweepEffect{
				Type: fate.Type, Prospect: fate.Prospect, When: fate.When, Anyway: anyway[fate.Instance],
			})
		}
		effect, due := &effects[at], v.wallOf(fate.Due)
		effect.Count, effect.Instances = effect.Count+1, append(effect.Instances, fate.Instance)
		if fate.Due != 0 && (effect.Due.IsZero() || due.Before(effect.Due)) {
			effect.Due = due
		}
	}
	return effects
}

func (p Preview) sweepLines(anyway bool) (lines []previewLine) {
	for _, effect := range p.Sweep {
		when := "at " + words.Clock(effect.Due)
		if effect.When == commands.OnceResumed {
			when = whilePaused
		}
		if effect.Anyway == anyway {
			lines = append(lines, effect.line("terminate", string(effect.Prospect)+", "+when))
		}
	}
	for i := 0; i < len(p.SweepSpared) && !anyway; i++ {
		effect := p.SweepSpared[i]
		lines = append(lines, effect.line("spare", "no longer terminated as "+string(effect.Prospect)))
	}
	return lines
}

func (e SweepEffect) line(verb, fate string) previewLine {
	return previewLine{verb: verb, node: words.Count(e.Count, "stopped worker"), text: ofType(e.Type) + fate}
}
