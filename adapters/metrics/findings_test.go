package metrics

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/projections"
)

var someCode = projections.FindingCodes()[0]

func findingsOf(count int) []projections.Finding {
	found := make([]projections.Finding, count)
	for i := range found {
		found[i].Code = someCode
	}
	return found
}

func openLine(count int) string {
	return fmt.Sprintf(`tidelog_open_findings{code="%s"} %d`, someCode, count)
}

// searchWith gives a daemon a search, on the real clock or that of a synctest bubble. It returns the failures so far.
func (d *daemon) searchWith(search func(context.Context) ([]projections.Finding, error)) <-chan error {
	failures := make(chan error, 10)
	d.finder.options = Options{Now: time.Now, Findings: search, FindingsFailed: func(err error) { failures <- err }}
	return failures
}

// pass lets the bubble's time pass, with a scrape each second.
func (d *daemon) pass(seconds int) {
	for range seconds {
		d.get("/metrics")
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

func TestFindingsAreSoughtOnlyForScrapesAndPacedByTheirCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, searches := running(t), 0
		d.searchWith(func(context.Context) ([]projections.Finding, error) {
			searches++
			time.Sleep(2 * time.Second)
			return findingsOf(searches), nil
		})
		d.step(time.Second)
		time.Sleep(time.Hour)
		if _, scrape := d.get("/metrics"); strings.Contains(scrape, "tidelog_open_findings") {
			t.Error("before the first search, the findings are given as none")
		}
		d.pass(101)
		d.shows(openLine(1), "tidelog_findings_age_seconds 101", "tidelog_findings_failing 0")
		d.pass(4)
		d.shows(openLine(2))
	})
}

func TestAFailedSearchShowsAndKeepsTheLastAnswer(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"an error": func(context.Context) error { return errors.New("hunter2") },
		"a panic":  func(context.Context) error { panic("hunter2") },
		"a hang":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			d, outcomes := running(t), make(chan bool, 1)
			failures := d.searchWith(func(ctx context.Context) ([]projections.Finding, error) {
				if <-outcomes {
					return findingsOf(1), nil
				}
				return nil, fail(ctx)
			})
			search := func(succeeds bool) {
				time.Sleep(24 * time.Hour)
				outcomes <- succeeds
				d.get("/metrics")
				time.Sleep(time.Second)
				for synctest.Wait(); d.searches(); synctest.Wait() {
					time.Sleep(longestSearch - time.Second)
				}
			}
			search(true)
			search(false)
			search(false)
			d.shows(openLine(1), "tidelog_findings_failing 1")
			d.answers("/healthz", 200, "ok")
			if _, scrape := d.get("/metrics"); len(failures) != 1 || strings.Contains(scrape, "hunter2") {
				t.Errorf("%s was told %d times, or its text is served", name, len(failures))
			}
			search(true)
			d.shows("tidelog_findings_failing 0")
		})
	}
}

func TestADeposedLeaderEndsItsSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := running(t)
		failures := d.searchWith(func(ctx context.Context) ([]projections.Finding, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		d.pass(1)
		d.LoopEnded()
		d.pass(60)
		if len(failures) > 0 || d.searches() {
			t.Error("it still searches, or takes the end for a failure")
		}
	})
}

func (d *daemon) searches() bool {
	d.finder.mutex.Lock()
	defer d.finder.mutex.Unlock()
	return d.finder.cancel != nil
}
