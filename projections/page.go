package projections

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/picture"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// PageTime is a place on the page's time axis, in milliseconds. Unlike the wall clock, it never jumps.
type PageTime = picture.Time

// PageBudget bounds what a page keeps of its history.
type PageBudget = picture.Budget

// FullPageBudget returns the usual budget.
func FullPageBudget() PageBudget { return picture.FullBudget }

// Picture is all that the page draws of a stretch of history.
type Picture struct {
	picture.Picture
	// Spending has a chart for each grouping of the [Summary], with a layer for each of its first groups.
	Spending map[string]picture.Spending `json:"spending"`
}

// Overview is what the page opens with. Of an empty log it has only Live.
type Overview struct {
	// Log identifies the log, and Version changes whenever the overview does.
	Log      string `json:"log"`
	Version  string `json:"version"`
	Cluster  string `json:"cluster"`
	Provider string `json:"provider"`
	Live     bool   `json:"live"`
	// Problem is why a live log cannot be read at present. The rest is then what had been read.
	Problem string   `json:"problem,omitempty"`
	Picture *Picture `json:"picture,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
}

// A Page answers for one range of a log, and follows a live one that has no end. It may be used from several
// goroutines.
type Page struct {
	history *History
	budget  PageBudget
	live    bool

	mu sync.Mutex
	reading
}

// A reading is what a page has read of one log.
type reading struct {
	// asked is the range, with times such as "2h" fixed once the log has a record.
	asked    Range
	recorder *picture.Recorder
	frame    picture.Frame
	// summary is of the log up to reviewed. It is not made again before due.
	summary  *Summary
	spending map[string]picture.Spending
	ledger   money.Ledger
	reviewed events.Seq
	due      time.Time
	// shown is the latest picture, which questions refer to.
	shown picture.Picture
	axis  picture.Axis
}

var pictureWords = picture.Words{
	Narrate: Narrate, NodeOf: NodeOf, Reason: reasonOf,
	NotKnown: func(state *aggregate.State, last, next events.Header, after time.Duration) string {
		return viewAfter(state, last, next, after).unknown().NotKnown
	},
}

// OpenPage reads a range so far. A log that is still empty is no error.
func (h *History) OpenPage(ctx context.Context, r Range, budget PageBudget) (*Page, error) {
	p := &Page{history: h, budget: budget, live: h.options.Live && r.Until == When{}, reading: reading{asked: r}}
	if err := p.catchUp(ctx); err != nil && !errors.Is(err, replay.ErrEmpty) {
		return nil, err
	}
	return p, nil
}

// Overview reads what the log has gained. It is nil if nothing has changed since the one with a version.
func (p *Page) Overview(ctx context.Context, version string) (*Overview, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.catchUp(ctx)
	switch {
	case errors.Is(err, replay.ErrEmpty) && p.summary == nil:
		return &Overview{Live: p.live}, nil
	case err != nil && p.summary == nil:
		return nil, err
	}
	last, policy := p.recorder.Last(), p.recorder.State().Policy()
	overview := &Overview{
		Log: last.Log.String(), Cluster: policy.Cluster, Provider: policy.Provider, Live: p.live, Summary: p.summary,
	}
	if p.live {
		p.reachPresent(err)
	}
	if err != nil {
		overview.Problem = err.Error()
	}
	overview.Version = fmt.Sprint(last.Seq, p.reviewed, p.frame.End, err != nil)
	if overview.Version == version {
		return nil, nil
	}
	p.shown = p.recorder.Picture(p.frame)
	overview.Picture = &Picture{p.shown, p.spending}
	return overview, nil
}

// reachPresent extends the picture of a live log to the present, if the log has fallen silent or cannot be read.
func (p *Page) reachPresent(unread error) {
	last := p.recorder.Last()
	silent := time.Since(last.Wall())
	p.frame.End, p.frame.Unread = 0, ""
	if unread != nil {
		p.frame.Unread = "The cluster's state is not known since " + words.Clock(last.Wall()) +
			", as the log cannot be read"
	} else if !viewAfter(p.recorder.State(), last, events.Header{}, silent).unwatched() {
		return
	}
	now := p.axis.TimeOf(last) + PageTime(max(0, silent).Milliseconds())
	p.frame.End = (now/picture.Second + 1) * picture.Second
}

func (p *Page) catchUp(ctx context.Context) error {
	if p.summary == nil {
		return p.begin(ctx)
	}
	if !p.live {
		return nil
	}
	_, last, err := p.history.options.Source.Bounds(ctx)
	if err != nil {
		return err
	}
	if last < p.recorder.Last().Seq {
		return p.begin(ctx)
	}
	err = p.advance(ctx, last, last > p.reviewed && time.Now().After(p.due))
	if errors.Is(err, events.ErrDamaged) {
		// The new records do not chain to those that were read, as when another log has replaced this one.
		return p.begin(ctx)
	}
	return err
}

// begin reads the range from its start. After an error the page is as it was.
func (p *Page) begin(ctx context.Context) error {
	h := p.history
	span, asked, err := h.fixRange(ctx, p.asked)
	if err != nil {
		return err
	}
	from, to, err := h.Resolve(ctx, asked)
	if err != nil {
		return err
	}
	fresh := &Page{history: h}
	fresh.asked, fresh.recorder = asked, picture.NewRecorder(from, p.budget, pictureWords)
	if to < span.Last.Seq {
		fresh.frame.Next, err = replay.HeaderAt(ctx, h.options.Source, to+1)
		if err != nil {
			return err
		}
	}
	if err := fresh.advance(ctx, to, true); err != nil {
		return err
	}
	p.reading = fresh.reading
	return nil
}

// advance reads on to a commit and, if asked to, makes the summary again.
func (p *Page) advance(ctx context.Context, to events.Seq, summarise bool) error {
	began, source := time.Now(), p.history.options.Source
	var found review
	var reads errgroup.Group
	reads.Go(func() error { return p.recorder.Advance(ctx, source, to) })
	asked := p.asked
	if p.history.options.Live && asked.Until == (When{}) {
		asked.Until = AtSeq(to)
	}
	if summarise {
		reads.Go(func() (err error) {
			found, err = p.history.review(ctx, asked)
			return err
		})
	}
	err := reads.Wait()
	p.axis = p.recorder.Axis()
	if err != nil || !summarise {
		return err
	}
	// A range may begin or end in a time without records.
	p.frame.Start, p.frame.End = p.axis.Near(found.since, 0), p.axis.Near(found.until, to)
	p.shown = p.recorder.Picture(p.frame)
	summary, err := p.summarise(ctx, found)
	if err != nil {
		return err
	}
	p.summary, p.ledger, p.reviewed = summary, found.Ledger, to
	p.spending = summary.spending(p.recorder, p.shown, found.Ledger)
	// Following a long log is to take no more than a tenth of the time.
	p.due = time.Now().Add(10 * time.Since(began))
	return nil
}

// Detail returns a picture of a part of the history, with the whole budget for that part.
func (p *Page) Detail(ctx context.Context, from, to PageTime) (*Picture, error) {
	at, err := p.place()
	if err != nil {
		return nil, err
	}
	from, to = at.within(min(from, to)), at.within(max(from, to))
	first, err := at.commitAt(ctx, from)
	if err != nil && !isMissing(err) {
		return nil, err
	}
	last, err := at.commitAt(ctx, to)
	if isMissing(err) {
		// A fold cannot end in a hole.
		last.Seq = at.last
	} else if err != nil {
		return nil, err
	}
	part := picture.NewPartRecorder(at.axis, first, p.budget, pictureWords)
	// The commit after the part tells whether its last moments are known.
	if err := part.Advance(ctx, at.source, min(last.Seq+1, at.last)); err != nil {
		return nil, err
	}
	drawn := part.Picture(picture.Frame{End: to})
	p.mu.Lock()
	defer p.mu.Unlock()
	return &Picture{drawn, p.summary.spending(part, drawn, p.ledger)}, nil
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*events.MissingError](err)
	return missing
}
