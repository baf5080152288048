package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/replay"
)

// ErrNoSuchNode is wrapped when a name matches no node.
var ErrNoSuchNode = errors.New("no node matches")

// A tenure is one node's time on an instance, with the names by which it can be found.
type tenure struct {
	ID           events.NodeID
	Name, IP     string
	Type         string
	RayIDs       []string
	Began, Ended aggregate.Moment
	Head         bool
}

func tenureOf(node *aggregate.Node) tenure {
	return tenure{
		ID: node.ID, Name: node.Name(), IP: node.IP(), Type: node.Type, Head: node.Life.Head,
		Began: node.Created, Ended: node.Ended, RayIDs: append(slices.Clip(node.FormerLives), node.Life.RayID),
	}
}

func tenuresOf(nodes []*aggregate.Node) []tenure {
	tenures := make([]tenure, 0, len(nodes))
	for _, node := range nodes {
		if node.MergedInto == 0 {
			tenures = append(tenures, tenureOf(node))
		}
	}
	return tenures
}

// alias returns the name, such as node-15, that no other tenure has.
func alias(id events.NodeID) string { return fmt.Sprintf("node-%d", id) }

// matching returns the tenures with exactly this name or, with partial, a name that it begins.
func matching(tenures []tenure, name string, partial bool) []tenure {
	var found []tenure
	number, isAlias := strings.CutPrefix(name, "node-")
	_, err := strconv.ParseUint(number, 10, 32)
	isAlias = isAlias && err == nil
	for _, t := range tenures {
		fits := func(full string) bool { return full == name || (partial && !isAlias && strings.HasPrefix(full, name)) }
		// GCP's console shows a TPU without the path in front of its name.
		_, tpu, _ := strings.Cut(t.Name, "/nodes/")
		named := fits(t.Name) || fits(tpu) || fits(t.IP) || slices.ContainsFunc(t.RayIDs, fits)
		aliased := (isAlias && name == alias(t.ID)) || (t.Head && name == "head")
		if name != "" && (named || aliased) {
			found = append(found, t)
		}
	}
	return found
}

func theOne(name string, found []tenure) (tenure, error) {
	const listed = 20
	switch len(found) {
	case 0:
		return tenure{}, fmt.Errorf("%w %q: give an instance id, an IP or a Ray node id, "+
			"as `tidelog status` or `tidelog timeline` shows them", ErrNoSuchNode, name)
	case 1:
		return found[0], nil
	}
	var page words.Page
	page.Line("%q matches %d nodes; name one of these:", name, len(found))
	var rows [][]string
	for _, t := range found[max(0, len(found)-listed):] {
		until := "still there"
		if !t.Ended.IsZero() {
			until = "to " + words.Clock(t.Ended.Wall())
		}
		rows = append(rows, []string{alias(t.ID), t.Name, t.Type, t.IP, "from " + words.Clock(t.Began.Wall()), until})
	}
	page.Table("  ", rows)
	return tenure{}, errors.New(strings.TrimSpace(page.String()))
}

// Find returns the living node that has a name: an instance id, an IP, a Ray node id, "head", or "node-" and
// the node's id. It also takes node:IP, IP:port, ip-10-0-0-16 and pod/NAME. An ambiguous name gives an error that
// lists the candidates.
func Find(state *aggregate.State, text string) (*aggregate.Node, error) {
	name, _ := viewOf(state).nameIn(text, nil)
	one, err := theOne(text, matching(tenuresOf(state.Nodes()), name, false))
	return state.Node(one.ID), err
}

// Complete returns a name for [Find] of the one living node that has a name with this start. A whole address, a
// listed host and the name of a node that has ended are never taken for the start of another.
func (h *History) Complete(ctx context.Context, start string) (string, error) {
	v, err := h.viewAt(ctx, When{})
	if err != nil {
		return "", err
	}
	ended, err := h.endedBy(ctx, v.Now().Seq)
	if err != nil {
		return "", err
	}
	name, whole := v.nameIn(start, ended)
	if gone := matching(append(ended, tenuresOf(v.Ended())...), name, false); len(gone) > 0 {
		last := slices.MaxFunc(gone, func(a, b tenure) int { return cmp.Compare(a.ID, b.ID) })
		return "", fmt.Errorf("%s has already gone, at %s; `tidelog why %s` says why",
			start, words.Clock(last.Ended.Wall()), alias(last.ID))
	}
	living := tenuresOf(v.Nodes())
	found := matching(living, name, false)
	if len(found) == 0 {
		found = matching(living, name, !whole)
	}
	one, err := theOne(start, found)
	return alias(one.ID), err
}

// find returns a node and the view to explain it in: the one asked for or, for a node long gone by
// then, the one at its end. Living nodes come before ended ones, and whole names before partial ones.
func (h *History) find(ctx context.Context, text string, when When) (view, *aggregate.Node, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return v, nil, err
	}
	name, whole := h.nameAt(ctx, v, text)
	living, lately := tenuresOf(v.Nodes()), tenuresOf(v.Ended())
	found := matching(living, name, false)
	if len(found) == 0 && len(matching(lately, name, false)) == 0 && !whole {
		found = matching(living, name, true)
	}
	if len(found) == 0 {
		ended, err := h.endedBy(ctx, v.Now().Seq)
		if err != nil {
			return v, nil, err
		}
		// An export may begin just after a node's end, and know it only from its checkpoint.
		ended = append(ended, lately...)
		slices.SortStableFunc(ended, func(a, b tenure) int { return int(a.ID) - int(b.ID) })
		ended = slices.CompactFunc(ended, func(a, b tenure) bool { return a.ID == b.ID })
		found = matching(ended, name, false)
		if len(found) == 0 && !whole {
			found = matching(slices.Concat(ended, living), name, true)
		}
	}
	// A reused host or restarted instance has had several tenures under one name, and the latest is meant.
	if !slices.ContainsFunc(found, func(t tenure) bool { return t.Name != found[0].Name }) {
		found = found[max(0, len(found)-1):]
	}
	one, err := theOne(text, found)
	if err != nil {
		if errors.Is(err, ErrNoSuchNode) && when != (When{}) {
			err = fmt.Errorf("by %s, %w", words.Clock(v.at), err)
		}
		return v, nil, err
	}
	if !one.Ended.IsZero() {
		// An ended node is explained by the config that was in force when it ended.
		if state, err := h.stateAtEnd(ctx, one); err == nil && state.Node(one.ID) != nil {
			v = viewOf(state)
		} else if v.Node(one.ID) == nil {
			unreadable := fmt.Errorf("the end of %s at @%d cannot be read", words.Safe(one.Name), one.Ended.Seq)
			return v, nil, errors.Join(unreadable, err)
		}
	}
	return v, v.Node(one.ID), nil
}

// stateAtEnd folds the whole of the step in which a node ended.
func (h *History) stateAtEnd(ctx context.Context, t tenure) (*aggregate.State, error) {
	first, last, err := h.options.Source.Bounds(ctx)
	if err != nil {
		return nil, err
	}
	seq := max(first, t.Ended.Seq)
	for ; seq < last; seq++ {
		header, err := replay.HeaderAt(ctx, h.options.Source, seq)
		if err != nil {
			return nil, err
		}
		if !header.More {
			break
		}
	}
	return replay.StateAt(ctx, h.options.Source, seq)
}
