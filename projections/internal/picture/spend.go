package picture

import (
	"cmp"
	"math"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
)

// An account is what the bill tells time apart by. The ledger later says what it costs, and whose it is.
type account struct {
	nodeType string
	user     money.User
	under    events.Seq
}

// A payer has a part of a node.
type payer struct {
	account
	part float64
}

// An edge sums up changes of a level: their sizes, and their sizes times their times. That is enough to know the
// area under the level, and two edges join by adding.
type edge struct{ size, moment float64 }

func (e edge) plus(other edge, times float64) edge {
	return edge{e.size + times*other.size, e.moment + times*other.moment}
}

func edgeAt(t Time) edge { return edge{1, float64(t)} }

// A bill follows how many nodes each account has, in buckets that grow with the history.
type bill struct {
	start, grain Time
	edges        map[account]map[int]edge
	levels       map[account]float64
	// gaps has the start of each time that the ledger counts as unobserved, by its wall time.
	gaps map[int64]Time
	// held has each job's first and latest change.
	held map[money.JobRef]Period
}

func newBill(start Time) bill {
	return bill{
		start: start / Second * Second, grain: Second,
		edges: map[account]map[int]edge{}, levels: map[account]float64{}, gaps: map[int64]Time{},
		held: map[money.JobRef]Period{},
	}
}

func (b *bill) bucket(t Time) int { return int((t - b.start) / b.grain) }

func payersOf(state *aggregate.State, node *aggregate.Node) (payers []payer) {
	if node.Phase == aggregate.Terminated || money.BilledFrom(node).IsZero() {
		return nil
	}
	for _, stake := range money.Stakes(state, node) {
		payers = append(payers, payer{account{node.Type, stake.User, money.PricedSince(state).Seq}, stake.Part})
	}
	return payers
}

// reach makes room for a time.
func (b *bill) reach(t Time) {
	const mostBuckets = 800
	for ; b.bucket(t) >= mostBuckets; b.grain *= 2 {
		for key, fine := range b.edges {
			coarse := make(map[int]edge, len(fine))
			for bucket, each := range fine {
				coarse[bucket/2] = coarse[bucket/2].plus(each, 1)
			}
			b.edges[key] = coarse
		}
	}
}

func (b *bill) step(key account, by float64, at Time) {
	if b.edges[key] == nil {
		b.edges[key] = map[int]edge{}
	}
	b.edges[key][b.bucket(at)] = b.edges[key][b.bucket(at)].plus(edgeAt(at), by)
}

// add puts payers on the bill from now on or, with a sign of -1, takes them off.
func (b *bill) add(payers []payer, sign float64, now Time) {
	for _, each := range payers {
		b.step(each.account, sign*each.part, now)
		b.held[each.user.Job] = Period{cmp.Or(b.held[each.user.Job].From, now), now}
		b.levels[each.account] += sign * each.part
		if math.Abs(b.levels[each.account]) < 1e-9 {
			delete(b.levels, each.account)
		}
	}
}

// skip leaves a period out. Only the ledger can tell, later, which nodes lasted through it.
func (b *bill) skip(period Period, wallMS int64) {
	b.gaps[wallMS] = period.From
	for key, level := range b.levels {
		b.step(key, -level, period.From)
		b.step(key, level, period.To)
	}
}

// Spending is the rate of spending over time, in layers that add up.
type Spending struct {
	// Each rate is the mean of a period of Grain, the first of which begins at Start.
	Start Time `json:"start"`
	Grain Time `json:"grain"`
	// Layers has dollars an hour or, where nothing has a price, nodes.
	Layers [][]float64 `json:"layers"`
}

// A Layering says which layer some node time is in.
type Layering struct {
	Count int
	Of    func(nodeType string, user money.User) int
	// InNodes is for a history without prices.
	InNodes bool
}

// Spending prices a picture's node time by a ledger that covers it.
func (r *Recorder) Spending(p Picture, ledger money.Ledger, layering Layering) Spending {
	b := &r.bill
	b.reach(p.End)
	edges := make([][]edge, layering.Count)
	for layer := range edges {
		edges[layer] = make([]edge, b.bucket(p.End)+1)
	}
	rate := func(charge money.Charge) float64 {
		if layering.InNodes {
			return 1
		}
		return charge.Price.Float()
	}
	span := func(layer []edge, period Period, rate float64) {
		from, to := max(period.From, p.Start), min(period.To, p.End)
		if from < to {
			layer[b.bucket(from)] = layer[b.bucket(from)].plus(edgeAt(from), rate)
			layer[b.bucket(to)] = layer[b.bucket(to)].plus(edgeAt(to), -rate)
		}
	}
	for key, own := range b.edges {
		layer := edges[layering.Of(key.nodeType, key.user)]
		price := rate(ledger.Prices.Charge(key.nodeType, key.under, 0))
		for bucket, each := range own {
			layer[bucket] = layer[bucket].plus(each, price)
		}
		span(layer, Period{r.axis.now(), p.End}, -price*b.levels[key])
	}
	for _, node := range ledger.Nodes {
		for _, stretch := range node.Stretches {
			charge := ledger.Charge(node, stretch)
			if !stretch.Unseen || charge.Uncertain {
				continue
			}
			from, known := b.gaps[stretch.StartMS]
			if !known {
				from = r.axis.Near(time.UnixMilli(stretch.StartMS), stretch.Under)
			}
			layer := edges[layering.Of(node.Type, money.User{Nobody: money.NotObserved})]
			span(layer, Period{from, from + Time(charge.Length.Milliseconds())}, rate(charge))
		}
	}
	spending := Spending{Start: b.start, Grain: b.grain}
	for _, layer := range edges {
		spending.Layers = append(spending.Layers, b.means(layer, Period{p.Start, p.End}))
	}
	return spending
}

// means turns edges into the mean level of the part of each bucket that lies in a period.
func (b *bill) means(edges []edge, within Period) []float64 {
	const digits = 1e4
	means, level := make([]float64, len(edges)), 0.0
	for bucket, each := range edges {
		from := b.start + Time(bucket)*b.grain
		part := Period{max(from, within.From), min(from+b.grain, within.To)}
		area := level*float64(part.To-from) + each.size*float64(part.To) - each.moment
		level += each.size
		if part.length() > 0 {
			means[bucket] = max(0, math.Round(area/float64(part.length())*digits)/digits)
		} else if bucket > 0 {
			// The period ends where this bucket begins.
			means[bucket] = means[bucket-1]
		}
	}
	return means
}
