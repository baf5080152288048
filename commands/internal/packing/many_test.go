package packing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/events"
)

const gib = 1 << 30

func sized(cpus, gibs, gpus float64) events.Resources {
	return resources(cpus, gpus).With(events.Memory, events.AmountOf(gibs*gib))
}

func someNeed(dice *rand.Rand) events.Need {
	return events.Need{Resources: sized(pick(dice, 0.5, 1, 2, 3, 6), 0.25+24*dice.Float64(), 0)}
}

func selecting(need events.Need, key, value string) events.Need {
	need.Where = []events.Shape{{Selectors: []events.Selector{{events.ParseTerm(key, value)}}}}
	return need
}

func withOffers(problem Problem, sizes ...events.Resources) Problem {
	for i, size := range sizes {
		problem.Types = append(problem.Types, Type{Hosts: 1, Price: weigh(size), Room: events.Unlimited, Spared: size.Accelerators() > 0})
		problem.Offers = append(problem.Offers, Offer{
			Type: i, Resources: size, Labels: []events.Labels{{"pool": fmt.Sprint(i)}}, Most: events.Unlimited, Displaces: true,
		})
	}
	return problem
}

func ownName(i int) string { return fmt.Sprint("own", i) }

// oddNeed may also ask for GPUs, for a pool, or for what one node alone has.
func oddNeed(dice *rand.Rand, nodes int) events.Need {
	need, own := someNeed(dice), ownName(dice.IntN(nodes+5))
	switch dice.IntN(12) {
	case 0:
		need.Resources = need.Resources.With(events.GPU, events.AmountOf(pick(dice, 0.3, 0.5, 1, 2)))
	case 1:
		need.Resources = need.Resources.With(own, events.One)
	case 2:
		need.Resources = need.Resources.With(events.ImplicitPrefix+own, events.One/2)
	case 3:
		need = selecting(need, "name", pick(dice, "", "!")+own)
	case 4:
		need = selecting(need, "pool", pick(dice, "0", "1", "!0", "in(1,2)", "none"))
	case 5:
		need.Resources = need.Resources.With(pick(dice, events.CPU, "licence"), pick[events.Amount](dice, 1, 12, 99)*events.One)
	}
	return need
}

// largeProblem has every kind of work and of node, under limits that may be tight.
func largeProblem(dice *rand.Rand) Problem {
	problem := withOffers(Problem{Slots: pick(dice, 0, 20, 150, events.Unlimited)},
		sized(8, 32, 0), sized(16, 128, 0).With("licence", 2*events.One), sized(32, 240, 4))
	problem.Types[0].Min, problem.Types[1].Room = pick(dice, 0, 0, 10), pick(dice, 0, 15, events.Unlimited)
	problem.Types[1].Hosts = pick(dice, 1, 1, 3)
	nodes := pick(dice, 0, 30, 200)
	for range pick(dice, 0, 3, 150) {
		problem.Works = append(problem.Works, Work{Kind: Requested, Need: oddNeed(dice, nodes), Count: 1})
	}
	for group := range pick(dice, 0, 5, 200) {
		spread := dice.IntN(3) == 0
		for range pick(dice, 1, 1, 2, 3) {
			problem.Works = append(problem.Works, Work{Kind: Bundle, Need: oddNeed(dice, nodes), Count: 1 + dice.IntN(3), Group: group, Spread: spread})
		}
	}
	for range pick(dice, 130, 300, 1100) {
		work := Work{Kind: Task, Need: oddNeed(dice, nodes), Count: pick(dice, 1, 1, 2, 9)}
		if dice.IntN(20) == 0 {
			work.Barred = []int{dice.IntN(3)}
		}
		problem.Works = append(problem.Works, work)
	}
	shunned := []int{1, 40, 100}
	for i := range nodes {
		kind := pick(dice, 0, 0, 2)
		node := Node{
			Type: kind, Running: dice.IntN(5) > 0, Unusable: dice.IntN(20) == 0, Retention: pick(dice, Fixed, Yields, Spare),
			Total: problem.Offers[kind].Resources.With(ownName(i), 2*events.One), Shows: events.Labels{"pool": fmt.Sprint(kind), "name": ownName(i)},
		}
		if node.Retention == Fixed {
			node.InUse = sized(float64(dice.IntN(9)), float64(dice.IntN(30)), 0).With(ownName(i), pick(dice, 0, events.One))
			node.Shuns, node.Refuses = pick(dice, nil, shunned), pick(dice, nil, []int{dice.IntN(130)})
		}
		problem.Nodes = append(problem.Nodes, node)
		problem.Types[kind].Have++
	}
	return problem
}

// holdsAll judges some loads on a node from first principles, but for the sharing of single GPUs.
func holdsAll(problem Problem, node Node, loads []Load) bool {
	requested, used, spread := events.Resources{}, node.InUse, map[int]int{}
	for _, load := range loads {
		w := problem.Works[load.Work]
		if w.Kind == Requested {
			requested = requested.Plus(w.Resources.Times(load.Count))
		} else {
			used = used.Plus(w.Resources.Times(load.Count))
		}
		if w.Spread {
			spread[w.Group] += load.Count
		}
		if node.Unusable || !w.Accepts(node.Shows) || spread[w.Group] > 1 && w.Spread ||
			slices.Contains(node.Refuses, load.Work) || slices.Contains(node.Shuns, load.Work) {
			return false
		}
	}
	_, lacks := node.Total.Lacks(requested.Max(used))
	return !lacks
}

func newNode(problem Problem, kind int) Node {
	node := Node{Total: problem.Offers[kind].Resources, Shows: problem.Offers[kind].Labels[0]}
	for w, work := range problem.Works {
		if slices.Contains(work.Barred, kind) {
			node.Refuses = append(node.Refuses, w)
		}
	}
	return node
}

func checkLargePlan(t *testing.T, problem Problem, result Result) {
	placed, hosts, slots := slices.Clone(result.Unserved), make([]int, len(problem.Types)), problem.Slots
	var nodes []Node
	var loads [][]Load
	use := func(node Node, own []Load, copies int) {
		if !holdsAll(problem, node, own) {
			t.Errorf("%v do not fit on %+v", own, node)
		}
		for _, load := range own {
			placed[load.Work] += load.Count * copies
		}
		nodes, loads = append(nodes, node), append(loads, own)
	}
	for i, node := range problem.Nodes {
		switch fate := result.Fates[i]; {
		case fate == Kept:
			use(node, result.Loads[i], 1)
		case len(result.Loads[i]) > 0 || node.Retention == Fixed || (fate == Released && node.Retention != Spare):
			t.Errorf("node %d, of retention %d and with %v, has the fate %d", i, node.Retention, result.Loads[i], fate)
		default:
			slots, hosts[node.Type] = slots+1, hosts[node.Type]-1
		}
	}
	for _, cohort := range result.New {
		use(newNode(problem, cohort.Offer), cohort.Loads, cohort.Nodes)
		slots, hosts[cohort.Offer] = slots-cohort.Nodes, hosts[cohort.Offer]+cohort.Nodes
	}
	if slots < 0 || hosts[1] > problem.Types[1].Room || hosts[1]%problem.Types[1].Hosts != 0 {
		t.Errorf("%v more hosts leave %d slots", hosts, slots)
	}
	groups := map[int]bool{}
	for w, work := range problem.Works {
		unserved := result.Unserved[w]
		if placed[w] != work.Count || unserved < 0 {
			t.Errorf("work %d: %d of %d are accounted for, and %d unserved", w, placed[w], work.Count, unserved)
		}
		if whole, known := groups[work.Group]; work.Kind == Bundle && (unserved%work.Count != 0 || known && whole != (unserved == 0)) {
			t.Errorf("group %d is placed in part", work.Group)
		}
		if work.Kind == Bundle {
			groups[work.Group] = unserved == 0
		}
		if unserved == 0 || work.Kind != Task || work.Resources.Accelerators() > 0 {
			continue
		}
		for i, node := range nodes {
			if holdsAll(problem, node, append(slices.Clip(loads[i]), Load{w, 1})) {
				t.Errorf("work %d is unserved, and fits beside %v on %+v", w, loads[i], node)
			}
		}
		if slots > 0 && holdsAll(problem, newNode(problem, 0), []Load{{w, 1}}) {
			t.Errorf("work %d is unserved, and there is room to buy for it", w)
		}
	}
}

func TestLargePlansAreValidAndLeaveOutNothingThatFits(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			problem := largeProblem(rand.New(rand.NewPCG(seed, 0)))
			checkLargePlan(t, problem, Solve(problem))
		})
	}
}

func TestHoldableIsWhatSomeEmptyNodeHolds(t *testing.T) {
	for seed := range uint64(10) {
		problem := largeProblem(rand.New(rand.NewPCG(seed, 0)))
		problem.Offers = nil
		for w, holdable := range Holdable(problem) {
			holds := func(node Node) bool {
				node.InUse = nil
				return holdsAll(problem, node, []Load{{w, 1}})
			}
			if holdable != slices.ContainsFunc(problem.Nodes, holds) {
				t.Errorf("seed %d: for work %d, which needs %v, it says %v", seed, w, problem.Works[w].Need, holdable)
			}
		}
	}
}

func manyWorks(size int, kind Kind, need func(dice *rand.Rand, i int) events.Need) (works []Work) {
	dice := rand.New(rand.NewPCG(1, 1))
	for i := range size {
		works = append(works, Work{Kind: kind, Need: need(dice, i), Count: 1, Group: i})
	}
	return works
}

func anyNeed(dice *rand.Rand, _ int) events.Need { return someNeed(dice) }

func TestAShortlistFillsNodesWell(t *testing.T) {
	size := sized(16, 80, 0)
	problem := withOffers(Problem{Slots: events.Unlimited, Works: manyWorks(2000, Task, anyNeed)}, size)
	var all events.Resources
	for _, work := range problem.Works {
		all = all.Plus(work.Resources)
	}
	bought, least := 0, max(all.Get(events.CPU)/size.Get(events.CPU), all.Get(events.Memory)/size.Get(events.Memory))
	for _, cohort := range Solve(problem).New {
		bought += cohort.Nodes
	}
	if bought > int(least)*105/100 {
		t.Errorf("%d nodes are bought for work that adds up to %d", bought, least)
	}
}

// Effort is a count, so it is the same on every machine.
func TestEffortGrowsNoFasterThanTheWork(t *testing.T) {
	own := func(_ *rand.Rand, i int) events.Need {
		return events.Need{Resources: resources(1, 0).With(ownName(i), events.One)}
	}
	named := func(dice *rand.Rand, i int) events.Need { return selecting(someNeed(dice), "name", ownName(i)) }
	tooLarge := func(dice *rand.Rand, _ int) events.Need {
		return events.Need{Resources: sized(9, 40*dice.Float64(), 0)}
	}
	avoids := func(dice *rand.Rand, i int) events.Need { return selecting(someNeed(dice), "name", "!"+ownName(i)) }
	for name, need := range map[string]func(*rand.Rand, int) events.Need{"any": anyNeed, "avoiding": avoids, "own": own, "named": named, "too large": tooLarge} {
		for _, kind := range []Kind{Task, Bundle, Requested} {
			for _, retention := range []Retention{Yields, Spare} {
				effort := func(size int) int {
					problem := withOffers(Problem{Works: manyWorks(size, kind, need), Slots: size / 10}, sized(8, 32, 0), sized(16, 128, 0))
					for i := range size / 4 {
						total := problem.Offers[0].Resources.With(ownName(i), events.One)
						problem.Nodes = append(problem.Nodes, Node{Running: true, Retention: retention, Total: total, Shows: events.Labels{"name": ownName(i)}})
					}
					m := newModel(problem)
					m.attempt(style{})
					return m.effort
				}
				if small, large := effort(1200), effort(4800); large > 7*small {
					t.Errorf("%s needs of kind %d on nodes of retention %d: the effort grows from %d to %d", name, kind, retention, small, large)
				}
			}
		}
	}
}

func TestOneLargeSpreadGroupTakesEffortInProportion(t *testing.T) {
	const bundles = 3000
	works := manyWorks(bundles, Bundle, anyNeed)
	for i := range works {
		works[i].Group, works[i].Spread = 0, true
	}
	m := newModel(withOffers(Problem{Works: works, Slots: events.Unlimited}, sized(8, 32, 0)))
	if a := m.attempt(style{}); a.count[0] != bundles || m.effort > 500*bundles {
		t.Errorf("%d nodes are bought with an effort of %d", a.count[0], m.effort)
	}
}

func TestALongQueueIsNotSearchedWhereNothingCanChange(t *testing.T) {
	attempts := func(slots int) int {
		problem := withOffers(Problem{Works: manyWorks(100, Task, anyNeed), Slots: slots}, sized(8, 32, 0))
		problem.Nodes = []Node{{Running: true, Total: sized(8, 32, 0)}}
		once, searched := newModel(problem), newModel(problem)
		once.attempt(style{})
		searched.search()
		return searched.effort / once.effort
	}
	if full, roomy := attempts(0), attempts(1); full != 1 || roomy < 2 {
		t.Errorf("it takes the effort of %d attempts at the limit, and of %d below it", full, roomy)
	}
}
