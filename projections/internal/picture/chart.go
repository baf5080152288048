package picture

import (
	"math"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// The levels of a resource. Demand is what is in use plus what waits.
const (
	capacity = iota
	use
	demand
	requested
	levelCount
)

// A Point is a Time, then the levels that hold from then on.
type Point [1 + levelCount]float64

// A Series has the levels of one resource over time.
type Series struct {
	Name   string  `json:"name"`
	Points []Point `json:"points"`
	// Grain, unless zero, is the length of the periods of which only the peak and the last levels remain.
	Grain Time `json:"grain"`

	now [levelCount]float64
}

// chart follows the sums of each resource.
type chart struct {
	series []*Series
}

// copies has each series from a start, before which none of its resource was seen.
func (c *chart) copies(start Time) []Series {
	copies := make([]Series, len(c.series))
	for i, s := range c.series {
		copies[i] = Series{Name: s.Name, Points: slices.Clone(s.Points), Grain: s.Grain}
		if s.Grain > 0 {
			// The latest points have not been thinned yet, and the same work would look different there.
			copies[i].thin(s.Grain)
		}
		if Time(s.Points[0][0]) > start {
			copies[i].Points = slices.Insert(copies[i].Points, 0, Point{float64(start)})
		}
	}
	return copies
}

// add changes one level of each resource. Ray's resource for each node's address is of no interest, and
// a cluster that makes up names without end still has its CPUs, GPUs and memory charted.
func (c *chart) add(level int, resources events.Resources, times float64) {
	const mostResources = 24
	for _, each := range resources {
		if strings.HasPrefix(each.Name, "node:") {
			continue
		}
		at := slices.IndexFunc(c.series, func(s *Series) bool { return s.Name == each.Name })
		if at < 0 {
			alwaysShown := each.Name == events.CPU || each.Name == events.GPU || each.Name == events.Memory
			if times < 0 || (len(c.series) >= mostResources && !alwaysShown) {
				continue
			}
			at, c.series = len(c.series), append(c.series, &Series{Name: each.Name})
		}
		c.series[at].now[level] += times * each.Amount.Float()
	}
}

// sample records the levels after a commit.
func (c *chart) sample(state *aggregate.State, now Time, mostPoints int) {
	for _, s := range c.series {
		s.now[demand], s.now[requested] = s.now[use], 0
	}
	for _, waiting := range state.Demands() {
		if waiting.Verdict.Reason == events.WaitRayDataEcho || work.AwaitsGroup(waiting.Demand) {
			continue
		}
		level := demand
		if waiting.Demand.Kind == events.DemandRequest {
			level = requested
		}
		c.add(level, waiting.Demand.Shape.Resources, float64(waiting.Demand.Count))
		for _, bundle := range waiting.Demand.Bundles {
			c.add(level, bundle.Resources, 1)
		}
	}
	for _, s := range c.series {
		s.sample(now, mostPoints)
	}
}

func (s *Series) sample(now Time, mostPoints int) {
	next := Point{float64(now)}
	for level, value := range s.now {
		// Sums of fractions drift.
		next[1+level] = max(0, math.Round(value*float64(events.One))/float64(events.One))
	}
	if last := len(s.Points) - 1; last >= 0 && s.Points[last][0] == next[0] {
		s.Points = s.Points[:last]
	}
	if last := len(s.Points) - 1; last < 0 || !slices.Equal(s.Points[last][1:], next[1:]) {
		s.Points = append(s.Points, next)
	}
	if len(s.Points) <= mostPoints {
		return
	}
	for s.thin(max(s.Grain, Second)); len(s.Points) > mostPoints*3/4; {
		s.thin(2 * s.Grain)
	}
}

// thin leaves two points of each period: its peaks, so that no burst is lost, and the levels that it ends with.
func (s *Series) thin(grain Time) {
	period := func(p Point) Time { return Time(p[0]) / grain }
	kept := s.Points[:0]
	for _, p := range s.Points {
		n := len(kept)
		if n < 2 || period(kept[n-2]) != period(p) {
			kept = append(kept, p)
			continue
		}
		for level := 1; level < len(p); level++ {
			kept[n-2][level] = max(kept[n-2][level], kept[n-1][level])
		}
		kept[n-1] = p
	}
	s.Points, s.Grain = kept, grain
}

// leadingOf returns the resource that says most about some: an accelerator, or else CPUs, or else the first.
func leadingOf(resources events.Resources) (name string) {
	for _, each := range resources {
		if events.IsAccelerator(each.Name) {
			return each.Name
		}
		if name == "" || each.Name == events.CPU {
			name = each.Name
		}
	}
	return name
}
