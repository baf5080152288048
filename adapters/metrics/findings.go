package metrics

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidelog/tidelog/projections"
)

const (
	// A search is followed by a pause of restFactor times its length, which keeps it to 2% of a core.
	restFactor = 50
	leastRest  = 10 * time.Second
	// longestSearch ends one that waits for a disk or an archive that hangs.
	longestSearch = 10 * time.Minute
)

// A finder searches for open findings in the background, when a scrape comes and the pause since the last search is
// over. Scrapes get its last answer. A search folds a second state, so in a large cluster it sets the daemon's peak
// memory.
type finder struct {
	options Options

	mutex sync.Mutex
	// cancel is set while a search runs, and next is when another may begin.
	cancel context.CancelFunc
	next   time.Time
	answer answer
}

// An answer is the latest that a search gave. Its counts are never changed, and nil before the first.
type answer struct {
	counts map[string]int
	at     time.Time
	// failing says that a later search has failed.
	failing bool
}

// ask returns the last answer at once, and starts a search if one is due.
func (f *finder) ask() answer {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.cancel == nil && !f.options.Now().Before(f.next) {
		var ctx context.Context
		ctx, f.cancel = context.WithTimeout(context.Background(), longestSearch)
		go f.search(ctx, f.options.Now())
	}
	return f.answer
}

func (f *finder) search(ctx context.Context, began time.Time) {
	counts, err := f.count(ctx)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	now, forgotten := f.options.Now(), errors.Is(ctx.Err(), context.Canceled)
	f.cancel()
	f.cancel, f.next = nil, now.Add(max(leastRest, restFactor*now.Sub(began)))
	switch {
	case forgotten:
	case err == nil:
		f.answer = answer{counts: counts, at: began}
	case !f.answer.failing:
		f.answer.failing = true
		// The daemon's output may block, and scrapes must not wait for it.
		go f.options.FindingsFailed(err)
	}
}

func (f *finder) count(ctx context.Context) (counts map[string]int, err error) {
	// A panic in a query must not end the daemon.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v", fault)
		}
	}()
	found, err := f.options.Findings(ctx)
	counts = map[string]int{}
	for _, code := range projections.FindingCodes() {
		counts[code] = 0
	}
	for _, finding := range found {
		counts[finding.Code]++
	}
	return counts, err
}

// forget ends the search and drops the answer, as the log is no longer this daemon's.
func (f *finder) forget() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.cancel != nil {
		f.cancel()
	}
	f.answer = answer{}
}

func (f *finder) collect(out gauges) {
	if f.options.Findings == nil {
		return
	}
	latest := f.ask()
	out.named("tidelog_findings_failing", "1 if the latest search for findings failed.")(oneIf(latest.failing))
	if latest.counts == nil {
		return
	}
	age := out.named("tidelog_findings_age_seconds", "Time since the search that gave the open findings.")
	age(f.options.Now().Sub(latest.at).Seconds())
	open := out.named("tidelog_open_findings", "What `tidelog why` lists as open, by code.", "code")
	for code, count := range latest.counts {
		open(float64(count), code)
	}
}
