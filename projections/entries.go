package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// Entry is one event, placed in time and put into words.
type Entry struct {
	Seq   events.Seq   `json:"seq"`
	Time  time.Time    `json:"time"`
	Kind  string       `json:"kind"`
	Class events.Class `json:"class"`
	// Node is the name of the node that it is about, if it is about one.
	Node  string       `json:"node,omitempty"`
	Text  string       `json:"text"`
	Event events.Event `json:"event"`
}

func (e Entry) String() string {
	text := words.Join("  ", e.Node, e.Text)
	return words.Safe(fmt.Sprintf("%s  %-7s %s", words.Clock(e.Time), fmt.Sprintf("@%d", e.Seq), text))
}

// Filter picks entries. The zero Filter picks all.
type Filter struct {
	Range
	// Node is a name as [Find] takes it, also of a node that is gone.
	Node string
	// Kinds are names of kinds or of classes.
	Kinds []string
	// Story leaves out the routine events, such as heartbeats and views that were read.
	Story bool
	// Follow goes on with new entries until the context ends.
	Follow bool
	// Silent, if set, is told of each long time in the range in which nothing was logged, in order with the entries.
	Silent func(Silence)
}

// CheckKinds returns an error for a name that is no kind or class of event.
func CheckKinds(names []string) error {
	known := []string{string(events.ClassFact), string(events.ClassCommand), string(events.ClassVerdict)}
	for _, kind := range events.Kinds() {
		known = append(known, kind.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%q is no kind of event: use %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// Entries hands the events that pass a filter to each, in order. An error from each ends it.
func (h *History) Entries(ctx context.Context, filter Filter, each func(Entry) error) error {
	if err := CheckKinds(filter.Kinds); err != nil {
		return err
	}
	span, fixed, err := h.fixRange(ctx, filter.Range)
	if err != nil {
		return err
	}
	filter.Range = fixed
	from, to, err := h.Resolve(ctx, filter.Range)
	if filter.Follow && errors.Is(err, ErrNoRecords) {
		from, to, err = span.Last.Seq, span.Last.Seq, nil
	}
	if err != nil {
		return err
	}
	l := &lister{Filter: filter, each: each, notBefore: filter.Since.wallIn(span)}
	if filter.Node != "" {
		_, l.node, err = h.find(ctx, filter.Node, filter.Until)
		if err != nil {
			return err
		}
		from = min(max(from, l.node.Created.Seq), to)
	}
	position, err := replay.Scan(ctx, h.options.Source, replay.ScanOptions{From: from, To: to, Visit: l.visit})
	if err == nil {
		err = h.tellOfSilentEnd(ctx, span, l)
	}
	for err == nil && filter.Follow {
		const pause = 200 * time.Millisecond
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		_, to, err = h.options.Source.Bounds(ctx)
		if err == nil {
			options := replay.ScanOptions{Resume: position, To: to, Visit: l.visit}
			position, err = replay.Scan(ctx, h.options.Source, options)
		}
	}
	if errors.Is(err, errNodeEnded) || (filter.Follow && ctx.Err() != nil) {
		return nil
	}
	return err
}

// tellOfSilentEnd reports the silence at the end of a range that goes on long after its last record.
func (h *History) tellOfSilentEnd(ctx context.Context, span replay.Span, l *lister) error {
	reach, end := reachOf(span, h.options.Live), l.Until.wallIn(span)
	if reach.live && (l.Until == When{} || end.After(reach.now)) {
		end = reach.now
	}
	silence := Silence{Since: l.last.Wall()}
	if l.Silent == nil || l.last.Seq == 0 || !silence.isLong(end) || (l.node != nil && !l.node.Ended.IsZero()) {
		return nil
	}
	if l.last.Seq < span.Last.Seq {
		next, err := replay.HeaderAt(ctx, h.options.Source, l.last.Seq+1)
		if err != nil {
			return err
		}
		silence.Until = next.Wall()
	}
	l.Silent(silence)
	return nil
}

var errNodeEnded = errors.New("nothing more can happen to the node")

type lister struct {
	Filter
	each      func(Entry) error
	node      *aggregate.Node
	notBefore time.Time
	// last is the latest commit that was visited.
	last events.Header
}

func (l *lister) visit(state *aggregate.State, commit events.Commit) error {
	if l.node != nil && !l.node.Ended.IsZero() && commit.Step() > l.node.Ended.Seq {
		return errNodeEnded
	}
	silence := Silence{Since: l.last.Wall(), Until: commit.Wall()}
	if l.Silent != nil && l.last.Seq > 0 && silence.isLong(silence.Until) && silence.Until.After(l.notBefore) {
		l.Silent(silence)
	}
	l.last = commit.Header
	state.Begin(commit.Header)
	v := viewOf(state)
	for _, event := range commit.Events {
		kind, id := events.KindOf(event), NodeOf(event)
		wanted := !commit.Wall().Before(l.notBefore) && l.concerns(event, id) &&
			(len(l.Kinds) == 0 || slices.Contains(l.Kinds, kind.Name) || slices.Contains(l.Kinds, string(kind.Class)))
		if !wanted {
			state.Apply(event)
			continue
		}
		// The text needs the state before the event. The node's name is read after it, as the event may bring the
		// name.
		text, routine := v.narrate(event)
		state.Apply(event)
		if routine && l.Story {
			continue
		}
		entry := Entry{
			Seq: commit.Seq, Time: commit.Wall(), Kind: kind.Name, Class: kind.Class,
			Text: cmp.Or(text, kind.Name), Event: event,
		}
		if node := state.Node(id); node != nil {
			entry.Node = node.Name()
		}
		if err := l.each(entry); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) concerns(event events.Event, id events.NodeID) bool {
	if l.node == nil || id == l.node.ID {
		return true
	}
	switch e := event.(type) {
	case *events.Launch:
		return e.ID == l.node.Launch || slices.Contains(e.Replaces, l.node.ID)
	case *events.RepeatLaunch:
		return e.Launch == l.node.Launch
	case *events.AbandonLaunch:
		return e.Launch == l.node.Launch
	case *events.LaunchSucceeded:
		return e.Launch == l.node.Launch
	case *events.LaunchFailed:
		return e.Launch == l.node.Launch
	}
	return false
}
