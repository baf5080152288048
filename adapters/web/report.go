package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

// A report cannot ask the log, so it carries about this many answers.
const (
	mostWhys     = 40_000
	mostWaitings = 1000
)

type report struct {
	Picture  picture                 `json:"picture"`
	Audit    offenders               `json:"audit"`
	Whys     map[events.NodeID][]why `json:"whys"`
	Waitings []waiting               `json:"waitings"`
}

// WriteReport writes the page as one file that needs no server and no network. It holds no updater output.
func WriteReport(ctx context.Context, w io.Writer, options Options) error {
	from, to, err := options.History.Resolve(ctx, options.Range)
	if err != nil {
		return err
	}
	recorded := newRecorder(from, pageBudget)
	if err := recorded.advance(ctx, options.Source, to); err != nil {
		return err
	}
	audit, err := options.History.Audit(ctx, between(from, to))
	if err != nil {
		return err
	}
	r := &report{Picture: recorded.picture(), Audit: offendersOf(audit), Whys: map[events.NodeID][]why{}}
	if err := r.explain(ctx, options.Source, from, to); err != nil {
		return err
	}
	var data bytes.Buffer
	packer := gzip.NewWriter(&data)
	if err := errors.Join(json.NewEncoder(packer).Encode(r), packer.Close()); err != nil {
		return err
	}
	html, _ := page(data.Bytes())
	_, err = io.WriteString(w, html)
	return err
}

func between(from, to events.Seq) projections.Range {
	return projections.Range{Since: projections.AtSeq(from), Until: projections.AtSeq(to)}
}

// A question is a node to explain at a time.
type question struct {
	at   int64
	node events.NodeID
}

// questions shares the budget among the lanes, and returns them in order of time.
func questions(p picture) (all []question) {
	const fewest, most = 3, 500
	evenShare := mostWhys / max(1, len(p.Lanes))
	share := min(max(evenShare, fewest), most)
	for _, l := range p.Lanes {
		for _, at := range l.moments(share, p.End) {
			all = append(all, question{at, l.ID})
		}
	}
	slices.SortStableFunc(all, func(a, b question) int { return cmp.Compare(a.at, b.at) })
	return all
}

// moments picks a lane's end, then the starts of its longest spells, and spends what is left at even steps.
func (l *lane) moments(share int, now int64) []int64 {
	order := make([]int, len(l.Spells))
	for i := range order {
		order[i] = i
	}
	length := func(i int) int64 { return l.until(i, now) - l.Spells[i][0] }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(length(b), length(a)) })
	start, end := l.Spells[0][0], cmp.Or(l.End, now)
	times := []int64{end}
	for _, i := range order[:min(len(order), share-1)] {
		times = append(times, l.Spells[i][0])
	}
	if left := int64(share - len(times)); left > 0 {
		const finest = 10_000
		step := ((end-start)/left/finest + 1) * finest
		for at := (start/step + 1) * step; at < end; at += step {
			times = append(times, at)
		}
	}
	slices.Sort(times)
	return slices.Compact(times)
}

// explain folds the log again, and answers each question from the last commit at or before its time.
func (r *report) explain(ctx context.Context, source events.Source, from, to events.Seq) error {
	open, step := questions(r.Picture), (r.Picture.End-r.Picture.Start)/mostWaitings
	var now int64
	answer := func(state *aggregate.State, next int64) {
		for ; len(open) > 0 && open[0].at < next; open = open[1:] {
			node := state.Node(open[0].node)
			if whys := r.Whys[open[0].node]; node != nil && (len(whys) == 0 || whys[len(whys)-1].At != now) {
				r.Whys[node.ID] = append(whys, whyOf(projections.Explain(state, node), now))
			}
		}
		r.noteWaiting(state, now, next, step)
	}
	visit := func(state *aggregate.State, commit events.Commit) error {
		if now != 0 && commit.WallMS > now {
			answer(state, commit.WallMS)
		}
		now = max(now, commit.WallMS)
		state.Fold(commit)
		return nil
	}
	end, err := replay.Scan(ctx, source, replay.ScanOptions{From: from, To: to, Visit: visit})
	if err == nil {
		answer(end.State, now+1)
	}
	return err
}

// noteWaiting keeps what waits between two commits, if that is the last state of its interval.
func (r *report) noteWaiting(state *aggregate.State, now, next, step int64) {
	silence := projections.Silence{Since: time.UnixMilli(now), Until: time.UnixMilli(next)}
	unseen := next <= r.Picture.End && silence.IsLong(silence.Until)
	if last := len(r.Waitings) - 1; last >= 0 && !unseen {
		before := r.Waitings[last]
		sameView := (before.NotKnown == "") == state.Cluster().Ray.Seen
		quiet := len(state.Demands())+len(before.Demands) == 0
		if sameView && (quiet || (next <= r.Picture.End && next/(step+1) == now/(step+1))) {
			return
		}
	}
	pending := waitingOf(projections.PendingIn(state))
	pending.At = now
	if unseen {
		pending.NotKnown = "After this, " + silence.String()
	}
	r.Waitings = append(r.Waitings, pending)
}
