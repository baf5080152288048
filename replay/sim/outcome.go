package sim

import (
	"maps"
	"slices"
	"time"
)

// Outcome is what a run cost and how its work fared, by the simulated world's own books.
type Outcome struct {
	// Hours and Cost are the workers', by type, from launch to end. A type without a price costs nothing.
	Hours, Cost map[string]float64
	// MeanWait, P95Wait and TotalWait are in seconds, over all tasks, actors and groups. One that lost its node has
	// the sum of its waits, and one that never started has its wait until it was withdrawn or the run ended.
	MeanWait, P95Wait, TotalWait float64
	// Launched counts instances. Finished counts the work that ran to its end; [Result] has that which was killed.
	Launched, Finished int
}

// Totals returns the hours and the cost of all types.
func (o Outcome) Totals() (hours, cost float64) {
	for _, name := range slices.Sorted(maps.Keys(o.Hours)) {
		hours, cost = hours+o.Hours[name], cost+o.Cost[name]
	}
	return hours, cost
}

// bill enters the time for which a machine has not been billed yet.
func (c *cloud) bill(m *machine) {
	hours := (c.clock.now - m.billedTo).Hours()
	m.billedTo = c.clock.now
	c.result.Outcome.Hours[m.Type] += hours
	c.result.Outcome.Cost[m.Type] += hours * c.priceOf(m.Type)
}

func (c *cloud) billAll() {
	for _, m := range c.living() {
		c.bill(m)
	}
}

// endWait enters the wait of a job's next copy, and returns it. Those that lost their node go first.
func (r *ray) endWait(j *job) time.Duration {
	since := j.submitted
	if len(j.waitingAgain) > 0 {
		since, j.waitingAgain = j.waitingAgain[0], j.waitingAgain[1:]
	}
	if !j.isNeverDemand() {
		r.waits[r.clock.now-since]++
	}
	return r.clock.now - since
}

// waitAgain takes up the wait of a task that has lost its node where it had ended.
func (r *ray) waitAgain(t *task) {
	r.waits[t.waited]--
	t.job.waitingAgain = append(t.job.waitingAgain, r.clock.now-t.waited)
}

// withdraw gives up the copies of a job that wait.
func (r *ray) withdraw(j *job) {
	for range j.waiting {
		r.endWait(j)
	}
	r.setWaiting(j, 0)
	r.noteEnd(j)
}

// closeBooks completes the outcome, once the run is over.
func (w *world) closeBooks() {
	w.cloud.billAll()
	for _, j := range w.ray.jobs {
		w.ray.withdraw(j)
	}
	o, waits := &w.result.Outcome, w.ray.waits
	o.Launched, o.Finished = w.cloud.launchedInAll(), w.ray.finished
	all, shorter := 0, 0
	for _, count := range waits {
		all += count
	}
	for _, wait := range slices.Sorted(maps.Keys(waits)) {
		if shorter*100 < all*95 {
			o.P95Wait = wait.Seconds()
		}
		shorter += waits[wait]
		o.TotalWait += wait.Seconds() * float64(waits[wait])
	}
	o.MeanWait = o.TotalWait / float64(max(1, all))
}

func (c *cloud) launchedInAll() (launched int) {
	for _, count := range c.launched {
		launched += count
	}
	return launched
}
