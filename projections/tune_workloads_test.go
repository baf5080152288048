package projections_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

type object = map[string]any

// A workload is a generated scenario. Its times are in seconds.
type workload struct {
	*rand.Rand
	length          float64
	seed            uint64
	settings, types object
	story           []object
	// oneJob makes all tasks of a name one holder, so that the log does not tell them apart.
	oneJob bool
}

const hour = 3600

func newWorkload(seed uint64, length float64) *workload {
	w := &workload{Rand: rand.New(rand.NewPCG(seed, 15)), length: length, types: object{}}
	w.settings = object{"idle_timeout_minutes": pick(w, 5, 10, 15, 30)}
	// A story without a seed places work on its oldest nodes.
	w.seed, w.oneJob = pick(w, 0, 1+seed, 1+seed, 1+seed), pick(w, true, false)
	return w
}

func pick[T any](w *workload, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *workload) between(low, high float64) float64 { return low + (high-low)*w.Float64() }

func (w *workload) lognormal(median, sigma float64) float64 {
	return median * math.Exp(sigma*w.NormFloat64())
}

func (w *workload) nodeType(name string, resources object, price float64, most int) object {
	keys := object{
		"resources": resources, "price_per_hour": price, "max_workers": most, "boot": pick(w, "45s", "90s", "120s"),
	}
	w.types[name] = keys
	return keys
}

// every calls do at random times that are so far apart on average.
func (w *workload) every(gap float64, do func(at float64)) {
	for at := gap * w.Float64() / 2; at < w.length; at += gap * w.ExpFloat64() {
		do(at)
	}
}

func (w *workload) submit(at float64, name string, resources object, count int, runs float64, more ...string) {
	work := object{"name": name, "resources": resources, "count": count, "runs": fmt.Sprintf("%.1fs", max(1, runs))}
	if w.oneJob {
		work["job"] = name
	}
	for pair := range slices.Chunk(more, 2) {
		work[pair[0]] = pair[1]
	}
	w.at(at, "submit", work)
}

func (w *workload) at(at float64, key string, value any) {
	if at < w.length {
		w.story = append(w.story, object{"at": at, key: value})
	}
}

func (w *workload) run(t *testing.T, changed object) *projections.History {
	t.Helper()
	return projections.New(projections.Options{Source: w.play(t, changed)})
}

// play returns the workload's log with some settings changed.
func (w *workload) play(t *testing.T, changed object) *sim.Log {
	t.Helper()
	settings := maps.Clone(w.settings)
	maps.Copy(settings, changed)
	story := append(slices.Clone(w.story), object{"at": w.length})
	slices.SortStableFunc(story, func(a, b object) int { return cmp.Compare(a["at"].(float64), b["at"].(float64)) })
	for i, entry := range story {
		story[i] = maps.Clone(entry)
		story[i]["at"] = fmt.Sprintf("%.2fs", entry["at"])
	}
	file := object{
		"start": "2026-03-02 00:00", "seed": w.seed, "settings": settings, "node_types": w.types, "story": story,
	}
	if w.length <= hour {
		file["ray_interval"] = "1s"
	}
	scenario := must(sim.Parse("workload", must(json.Marshal(file))))
	return must(sim.Run(t.Context(), scenario, sim.Options{})).Log
}

func cpus(count int) object { return object{"CPU": count} }

// workloads are the kinds of work, each of which a seed varies.
var workloads = map[string]func(w *workload){
	"bursts": func(w *workload) {
		w.nodeType("cpu", cpus(pick(w, 4, 8, 16)), 0.8, pick(w, 6, 12, 30))
		w.every(w.between(1200, 3000), func(at float64) {
			w.submit(at, "map", cpus(pick(w, 1, 1, 2)), 10+w.IntN(150), w.between(40, 400))
		})
	},
	"trickle": func(w *workload) { w.burstsAndTrickle() },
	"spread":  func(w *workload) { w.burstsAndTrickle("strategy", "SPREAD") },
	"cycle": func(w *workload) {
		w.nodeType("cpu", cpus(8), 0.4, 20)
		runs := w.between(100, 600)
		w.every(runs/w.between(20, 50), func(at float64) {
			if w.Float64() < math.Pow(math.Sin(2*math.Pi*at/w.length), 4) {
				w.submit(at, "request", cpus(1), 1, w.lognormal(runs, 0.5))
			}
		})
	},
	"tails": func(w *workload) {
		w.nodeType("cpu", cpus(pick(w, 8, 16)), 1, 16)
		w.every(w.between(300, 900), func(at float64) {
			for range 1 + w.IntN(40) {
				w.submit(at, "trial", cpus(pick(w, 1, 2, 4)), 1, w.lognormal(120, 1.5))
			}
		})
	},
	"gpus": func(w *workload) {
		w.nodeType("gpu", object{"CPU": 32, "GPU": 4}, 12, 12)
		w.every(w.between(100, 300), func(at float64) {
			needs := object{"CPU": pick(w, 2, 4), "GPU": pick(w, 0.5, 1, 1, 2, 4)}
			w.submit(at, "train", needs, pick(w, 1, 1, 2, 6), w.lognormal(400, 1))
		})
	},
	"types": func(w *workload) {
		w.nodeType("small", cpus(4), 0.2, 10)["min_workers"] = pick(w, 0, 1, 3)
		w.nodeType("large", object{"CPU": 32, "memory": 1 << 37}, 1.5, 4)
		w.nodeType("gpu", object{"CPU": 8, "GPU": 1}, 3, 6)["idle_timeout_s"] = pick(w, 600, 1800)
		w.every(200, func(at float64) { w.submit(at, "etl", cpus(1), 1+w.IntN(12), w.lognormal(150, 0.7)) })
		w.every(2000, func(at float64) {
			w.submit(at, "join", object{"CPU": 8, "memory": 1 << 35}, 1+w.IntN(8), w.between(200, 900))
		})
		w.every(1500, func(at float64) {
			w.submit(at, "infer", object{"CPU": 1, "GPU": 1}, 1+w.IntN(5), w.between(60, 600))
		})
	},
	"actors": func(w *workload) {
		w.nodeType("cpu", cpus(8), 0.5, 20)
		w.every(2400, func(at float64) {
			w.submit(at, "Pool", cpus(pick(w, 1, 2)), 2+w.IntN(10), w.lognormal(2400, 0.6), "kind", "actor")
		})
		w.every(900, func(at float64) { w.submit(at, "step", cpus(1), 5+w.IntN(60), w.between(30, 200)) })
	},
	"groups": func(w *workload) {
		w.nodeType("gpu", object{"CPU": 16, "GPU": 4}, 10, 16)
		w.every(w.between(600, 1500), func(at float64) {
			w.submit(at, "ring", object{"CPU": 2, "GPU": pick(w, 1, 2, 4)}, 2+w.IntN(5), w.lognormal(700, 0.7),
				"kind", "placement_group", "strategy", pick(w, "PACK", "PACK", "SPREAD", "STRICT_SPREAD"))
		})
		w.every(400, func(at float64) { w.submit(at, "eval", object{"CPU": 1, "GPU": 1}, 1, w.between(60, 300)) })
	},
}

// laterWorkloads are kinds that were written after the inference, to judge it.
var laterWorkloads = map[string]func(w *workload){
	"mixed": func(w *workload) {
		w.nodeType("cpu", object{"CPU": 16, "memory": 64 << 30}, 0.8, 14)
		w.every(1500, func(at float64) {
			for range 20 + w.IntN(40) {
				w.submit(at+w.between(0, 60), "read", cpus(1), 2, w.lognormal(200, 0.6), "strategy", "SPREAD")
			}
		})
		w.every(150, func(at float64) {
			w.submit(at, "fit", object{"CPU": 3, "memory": pick(w, 4, 24) << 30}, 1, w.lognormal(300, 1))
		})
	},
	"saturated": func(w *workload) {
		w.nodeType("cpu", cpus(8), 0.4, 4)
		w.every(3000, func(at float64) {
			for range 100 + w.IntN(100) {
				w.submit(at, "shard", cpus(2), 1, w.lognormal(70, 1))
			}
		})
	},
	"spot": func(w *workload) {
		w.nodeType("spot", cpus(8), 0.15, 10)["priority"] = 1
		w.nodeType("demand", cpus(8), 0.45, 10)
		w.every(700, func(at float64) { w.submit(at, "map", cpus(2), 4+w.IntN(30), w.between(100, 500)) })
		w.every(2500, func(at float64) { w.at(at, "fault", object{"kind": "spot_notice", "type": "spot"}) })
		w.at(w.length/3, "fault", object{"kind": "no_capacity", "type": "spot", "for": "40m"})
	},
	"closing": func(w *workload) {
		w.settings["consolidate"] = true
		w.nodeType("cpu", cpus(4), 0.3, 16)["min_workers"] = 4
		w.every(2000, func(at float64) { w.submit(at, "map", cpus(1), 20+w.IntN(40), 200, "strategy", "SPREAD") })
		w.every(90, func(at float64) { w.submit(at, "ping", object{"CPU": 0.5}, 1+w.IntN(3), w.lognormal(80, 1)) })
	},
	"slices": func(w *workload) {
		w.nodeType("tpu", object{"CPU": 8, "TPU": 4}, 5, 12)["hosts"] = 2
		w.nodeType("cpu", cpus(8), 0.4, 6)
		w.every(1800, func(at float64) {
			w.submit(at, "mesh", object{"TPU": 4}, pick(w, 2, 4), w.lognormal(600, 0.5),
				"kind", "placement_group", "strategy", "STRICT_SPREAD")
		})
		w.every(300, func(at float64) { w.submit(at, "feed", cpus(4), 1+w.IntN(4), w.between(20, 400)) })
	},
}

func (w *workload) burstsAndTrickle(more ...string) {
	w.nodeType("cpu", cpus(pick(w, 4, 8)), 0.5, pick(w, 6, 12, 24))
	w.every(w.between(3000, 6000), func(at float64) {
		w.submit(at, "map", cpus(1), 30+w.IntN(100), w.between(100, 300), more...)
	})
	w.every(w.between(15, 60), func(at float64) { w.submit(at, "serve", cpus(1), 1, w.lognormal(60, 0.8), more...) })
}
