package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// rematchEnds decides which of several alike tasks on a node each end belongs to. The log does not say, and the
// amounts in use are the same either way. But it matters whether one task kept a node for hours or many in turn.
//
// The pieces come matched first in, first out. Ends are then swapped at random, each swap being as likely as the
// lengths that it gives are in their family so far (Metropolis sampling). Where tasks take equally long, that
// changes nothing, and elsewhere it finds the long ones. It returns the lengths that have changed by much.
func rematchEnds(pieces []*piece, draw int) (guessed []time.Duration) {
	type pool struct {
		workClass *workClass
		node      *track
	}
	var order []pool
	pools, lengths := map[pool][]*piece{}, map[family]*lengthCounts{}
	add := func(key pool, p *piece) {
		if pools[key] == nil {
			order = append(order, key)
		}
		pools[key] = append(pools[key], p)
	}
	for _, p := range pieces {
		if p.group != "" || len(p.each) == 0 {
			continue
		}
		if lengths[p.family] == nil {
			lengths[p.family] = &lengthCounts{}
		}
		lengths[p.family].add(binOf(p.ended-p.started), 1)
		add(pool{p.workClass, p.node}, p)
		if p.hiddenStart || p.hiddenEnd {
			add(pool{workClass: p.workClass}, p)
		}
	}
	const mostSweeps, mostSwaps = 1000, 5_000_000
	dice := rand.New(rand.NewPCG(uint64(len(pieces)), 1+uint64(draw)))
	before := make([]time.Duration, len(pieces))
	for i, p := range pieces {
		before[i] = p.ended
	}
	var shared [][]*piece
	for _, key := range order {
		if len(pools[key]) > 1 {
			shared = append(shared, pools[key])
		}
	}
	if !slices.ContainsFunc(shared, endsDiffer) {
		return nil
	}
	for range min(mostSweeps, mostSwaps/max(1, len(pieces))) {
		for _, alike := range shared {
			counts := lengths[alike[0].family]
			for i := range len(alike) - 1 {
				counts.trySwap(alike[i], alike[i+1:], dice)
			}
		}
	}
	for i, p := range pieces {
		if (p.ended - before[i]).Abs() > time.Minute {
			guessed = append(guessed, p.ended-p.started)
		}
	}
	return guessed
}

func endsDiffer(pieces []*piece) bool {
	return slices.ContainsFunc(pieces, func(p *piece) bool { return p.ended != pieces[0].ended })
}

// hasLongTail reports whether some of the guessed lengths are so long that it matters which tasks had them.
func hasLongTail(guessed []time.Duration) bool {
	const times, long = 8, 15 * time.Minute
	return len(guessed) > 0 && slices.Max(guessed) > max(long, times*medianOf(guessed))
}

// lengthCounts is a histogram of how long tasks ran, whose bins grow by a constant factor.
type lengthCounts [128]float64

// A lengthBin is where a length is counted. Its width is a number that grows as the widths of the bins do.
type lengthBin struct {
	index int
	width float64
}

func binOf(length time.Duration) lengthBin {
	// blur puts lengths that the views cannot tell apart into one bin.
	const blur, binsPerE = 20 * time.Second, 8
	width := float64(max(0, length)+blur) / float64(blur)
	return lengthBin{min(len(lengthCounts{})-1, int(binsPerE*math.Log(width))), width}
}

func (c *lengthCounts) add(bin lengthBin, count float64) { c[bin.index] += count }

func (c *lengthCounts) density(bin lengthBin) float64 {
	const unseen = 0.5
	return (c[bin.index] + unseen) / bin.width
}

// trySwap may swap the end of a piece for that of one which started while it ran. later is in order.
func (c *lengthCounts) trySwap(a *piece, later []*piece, dice *rand.Rand) {
	during := func(end time.Duration) int { return startedBefore(later, end) }
	choices := during(max(a.started, a.ended))
	if choices == 0 {
		return
	}
	b := later[dice.IntN(choices)]
	if b.ended <= b.started || a.ended == b.ended {
		return
	}
	ofA, ofB := binOf(a.ended-a.started), binOf(b.ended-b.started)
	otherOfA, otherOfB := binOf(b.ended-a.started), binOf(a.ended-b.started)
	c.add(ofA, -1)
	c.add(ofB, -1)
	kept := c.density(ofA) * c.density(ofB) / float64(choices)
	swapped := c.density(otherOfA) * c.density(otherOfB) / float64(during(b.ended))
	if dice.Float64()*kept < swapped {
		a.ended, b.ended, ofA, ofB = b.ended, a.ended, otherOfA, otherOfB
	}
	c.add(ofA, 1)
	c.add(ofB, 1)
}
