package packing

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/events"
)

func resources(cpus, gpus float64) events.Resources {
	return events.ResourcesOf(map[string]float64{events.CPU: cpus, events.GPU: gpus})
}

func pick[T any](dice *rand.Rand, options ...T) T { return options[dice.IntN(len(options))] }

// smallProblem has up to three types, with replicas, ranks and limits, and up to six tasks.
func smallProblem(dice *rand.Rand) Problem {
	problem := Problem{Slots: 1 + dice.IntN(6)}
	for i := range 1 + dice.IntN(3) {
		problem.Types = append(problem.Types, Type{
			Hosts: pick(dice, 1, 1, 1, 2, 3), Price: pick(dice, 1e-5, 1, 2, 3, 5, 8), Room: 1 + dice.IntN(4),
		})
		problem.Offers = append(problem.Offers, Offer{
			Type: i, Resources: resources(pick(dice, 2.0, 4, 8), pick(dice, 0.0, 0, 1, 2)), Labels: []events.Labels{nil},
			Rank: pick[int64](dice, 0, 0, 1), Most: events.Unlimited,
		})
	}
	for range 1 + dice.IntN(3) {
		need := resources(pick(dice, 1.0, 1, 2, 3, 4), pick(dice, 0, 0, 0, 0.4, 0.5, 0.6, 1))
		problem.Works = append(problem.Works, Work{Kind: Task, Need: events.Need{Resources: need}, Count: 1 + dice.IntN(2)})
	}
	return problem
}

// A machine is a new node with what is left of its CPUs and of each GPU.
type machine struct {
	cpus events.Amount
	gpus []events.Amount
}

func machineOf(offer Offer) *machine {
	gpus := slices.Repeat([]events.Amount{events.One}, int(offer.Resources.Get(events.GPU)/events.One))
	return &machine{offer.Resources.Get(events.CPU), gpus}
}

// mostServed tries every way to put tasks on machines, and returns the most worth that any serves.
func mostServed(tasks []events.Resources, machines []*machine) float64 {
	if len(tasks) == 0 {
		return 0
	}
	cpus, share, best := tasks[0].Get(events.CPU), tasks[0].Get(events.GPU), -1.0
	var all float64
	for _, task := range tasks {
		all += weigh(task)
	}
	for _, m := range machines {
		devices := m.gpus
		if share == 0 {
			devices = []events.Amount{0}
		}
		for d := 0; d < len(devices) && best < all-1e-9; d++ {
			if m.cpus >= cpus && devices[d] >= share {
				m.cpus, devices[d] = m.cpus-cpus, devices[d]-share
				best = max(best, weigh(tasks[0])+mostServed(tasks[1:], machines))
				m.cpus, devices[d] = m.cpus+cpus, devices[d]+share
			}
		}
	}
	if best < all-1e-9 {
		best = max(best, mostServed(tasks[1:], machines))
	}
	return best
}

// figuresOf returns what is served, and the savings on the lower and on the higher rank.
func figuresOf(problem Problem, served float64, hosts []int) []float64 {
	figures := []float64{served, 0, 0}
	for i, count := range hosts {
		figures[1+problem.Offers[i].Rank] -= problem.Types[i].Price * float64(count)
	}
	return figures
}

func compareFigures(a, b []float64) int {
	for i := range a {
		if exceeds(a[i], b[i]) {
			return 1
		} else if exceeds(b[i], a[i]) {
			return -1
		}
	}
	return 0
}

// bruteForce tries every number of units of every type.
func bruteForce(problem Problem, tasks []events.Resources, hosts []int, slots int) (best []float64) {
	if len(hosts) == len(problem.Types) {
		var machines []*machine
		for i, count := range hosts {
			for range count {
				machines = append(machines, machineOf(problem.Offers[i]))
			}
		}
		return figuresOf(problem, mostServed(tasks, machines), hosts)
	}
	t := problem.Types[len(hosts)]
	for count := 0; count <= min(slots, t.Room); count += t.Hosts {
		if next := bruteForce(problem, tasks, append(hosts, count), slots-count); best == nil || compareFigures(next, best) > 0 {
			best = next
		}
	}
	return best
}

func tasksOf(problem Problem, loads []Load) (tasks []events.Resources, worth float64) {
	for _, load := range loads {
		need := problem.Works[load.Work].Resources
		tasks = append(tasks, slices.Repeat([]events.Resources{need}, load.Count)...)
		worth += weigh(need) * float64(load.Count)
	}
	return tasks, worth
}

// checkPlan fails for a plan that cannot be carried out, and returns its figures.
func checkPlan(t *testing.T, seed uint64, problem Problem, result Result) []float64 {
	t.Helper()
	hosts, placed := make([]int, len(problem.Types)), slices.Clone(result.Unserved)
	slots, served := problem.Slots, 0.0
	for _, cohort := range result.New {
		tasks, worth := tasksOf(problem, cohort.Loads)
		if exceeds(worth, mostServed(tasks, []*machine{machineOf(problem.Offers[cohort.Offer])})) {
			t.Errorf("seed %d: %v do not fit on %s", seed, tasks, problem.Offers[cohort.Offer].Resources)
		}
		hosts[cohort.Offer], slots, served = hosts[cohort.Offer]+cohort.Nodes, slots-cohort.Nodes, served+worth*float64(cohort.Nodes)
		for _, load := range cohort.Loads {
			placed[load.Work] += load.Count * cohort.Nodes
		}
	}
	for i, each := range problem.Types {
		if hosts[i]%each.Hosts != 0 || hosts[i] > each.Room || slots < 0 {
			t.Errorf("seed %d: %v hosts are not whole units within the limits", seed, hosts)
		}
	}
	if !slices.EqualFunc(placed, problem.Works, func(count int, w Work) bool { return count == w.Count }) {
		t.Errorf("seed %d: the placed and the unserved work add up to %v", seed, placed)
	}
	return figuresOf(problem, served, hosts)
}

// The search is bounded, so it may miss the best plan. It must do so rarely.
func TestSmallPlansAreValidAndAsGoodAsBruteForce(t *testing.T) {
	const cases, mostMisses = 2000, 10
	misses := 0
	for seed := range uint64(cases) {
		problem := smallProblem(rand.New(rand.NewPCG(seed, 0)))
		var all []Load
		for w, work := range problem.Works {
			all = append(all, Load{w, work.Count})
		}
		tasks, _ := tasksOf(problem, all)
		got, best := checkPlan(t, seed, problem, Solve(problem)), bruteForce(problem, tasks, nil, problem.Slots)
		switch compareFigures(got, best) {
		case 1:
			t.Errorf("seed %d: %v beats the best there is, %v", seed, got, best)
		case -1:
			misses++
			t.Logf("seed %d: got %v, and the best is %v", seed, got, best)
		}
	}
	if misses > mostMisses {
		t.Errorf("%d of %d plans are not the best", misses, cases)
	}
}
