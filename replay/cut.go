package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// CutOptions say what to keep of a log.
type CutOptions struct {
	// From is the first commit to keep, or the one after the log's last. To is the last.
	From, To events.Seq
	// At is the wall time of the cut, which may lie between From and the commit before.
	At time.Time
}

// Cut rewrites a log so that it has no trace of what had ended by some moment. A checkpoint replaces the commits before
// that moment. The later ones keep their sequence numbers and events, and get new hash links and new checkpoints.
type Cut struct {
	// First is the first record of the result. The source's records From to To follow the opening checkpoint.
	First, From, To events.Seq

	emit    func(events.Seq, events.Record) error
	horizon aggregate.Horizon
	// last is the latest header of the source, and link the hash of the latest record of the result.
	last events.Header
	link events.Hash
	// whole is the fold of the source, and cut that of the result. Both are nil from a hole to the next checkpoint.
	whole, cut *aggregate.State
	pieces     events.Joiner
	// opening is the first checkpoint, and parts the one that is being read.
	opening []events.Commit
	parts   []events.Commit
	size    int
}

// NewCut prepares a cut. It returns nil if the log has no history before options.From.
func NewCut(ctx context.Context, source events.Source, options CutOptions) (*Cut, error) {
	seq, err := lastToDrop(ctx, source, options.From)
	if err != nil || seq == 0 {
		return nil, err
	}
	at, err := Scan(ctx, source, ScanOptions{From: seq, To: seq})
	if err != nil {
		return nil, err
	}
	c := &Cut{From: seq + 1, To: max(seq, options.To), last: at.Chain.Last, link: at.Chain.Hash, whole: at.State}
	c.horizon, err = c.findHorizon(ctx, source, options.At)
	if err != nil {
		return nil, err
	}
	data, err := c.whole.Checkpoint()
	if err != nil {
		return nil, err
	}
	if err := c.restoreCut(data); err != nil {
		return nil, err
	}
	return c, c.prepareOpening(len(data))
}

// lastToDrop returns the commit whose state opens the result. Neither an event nor a checkpoint is cut in two.
func lastToDrop(ctx context.Context, source events.Source, from events.Seq) (events.Seq, error) {
	first, last, err := source.Bounds(ctx)
	if err != nil || from > last {
		return last, err
	}
	record, err := RecordAt(ctx, source, from)
	if err != nil {
		return 0, err
	}
	commit, err := record.Open()
	if err != nil {
		return 0, err
	}
	part := checkpointPart(commit)
	switch {
	case commit.Piece != nil:
		return from - 1 - min(from-1, events.Seq(commit.Piece.Index)), nil
	case part == nil:
		return from - 1, nil
	}
	if before := commit.Step() - 1; before >= first {
		if _, err := StateAt(ctx, source, before); !errors.Is(err, events.ErrDamaged) {
			return before, err
		}
	}
	// The checkpoint opens the source, or follows a hole.
	return min(last, commit.Step()+events.Seq(part.Count)-1), nil
}

func (c *Cut) findHorizon(ctx context.Context, source events.Source, at time.Time) (aggregate.Horizon, error) {
	horizon := aggregate.Horizon{Seq: c.last.Seq, Time: c.last.Time, Recurring: map[string]bool{}}
	if at.After(c.last.Wall()) {
		horizon.Time += at.Sub(c.last.Wall())
	}
	// Log time may have stood still since.
	if _, last, err := source.Bounds(ctx); err == nil && c.From <= last {
		if next, err := HeaderAt(ctx, source, c.From); err == nil {
			horizon.Time = min(horizon.Time, next.Time)
		}
	}
	visit := func(state *aggregate.State, commit events.Commit) error {
		state.Begin(commit.Header)
		for _, event := range commit.Events {
			state.Apply(event)
			if commit.Seq >= c.From {
				for _, name := range machinesIn(state, event) {
					horizon.Recurring[name] = true
				}
			}
		}
		return nil
	}
	_, err := Scan(ctx, source, ScanOptions{From: c.last.Seq, To: c.To, Visit: visit})
	return horizon, err
}

// machinesIn returns the names of the machines that an event, once folded, has brought into a state.
func machinesIn(state *aggregate.State, event events.Event) (names []string) {
	var node *aggregate.Node
	switch e := event.(type) {
	case *events.InstanceSeen:
		node = state.Node(e.Node)
	case *events.RayJoined:
		node = state.Node(e.Node)
	case *events.ConfigChanged:
		for _, nodeType := range e.Policy.Types {
			names = append(names, nodeType.Pool...)
		}
	}
	if node != nil {
		return node.Names()
	}
	return names
}

func (c *Cut) restoreCut(checkpoint []byte) (err error) {
	c.cut, err = aggregate.Restore(checkpoint)
	if err == nil {
		c.cut.Forget(c.horizon)
	}
	return err
}

// prepareOpening places a checkpoint of about some size so that it ends at the last commit that is dropped.
func (c *Cut) prepareOpening(size int) error {
	count := min(events.Seq(size/events.PieceSize+1), c.last.Seq)
	c.First = c.From - count
	c.opening = make([]events.Commit, count)
	for i := range c.opening {
		header := c.last
		header.Seq, header.Base, header.Decided = c.First+events.Seq(i), c.First, false
		header.Part, header.More = i, i < len(c.opening)-1
		c.opening[i].Header = header
	}
	c.cut.Begin(c.opening[0].Header)
	data, err := c.cut.Checkpoint()
	spread(data, c.opening)
	return err
}

// spread shares a checkpoint evenly among its commits.
func spread(data []byte, commits []events.Commit) {
	count := len(commits)
	for i := range commits {
		share := data[len(data)*i/count : len(data)*(i+1)/count]
		commits[i].Events = []events.Event{&events.CheckpointPart{Index: i, Count: count, Data: share}}
	}
}

// Begin emits the opening checkpoint. The rest of the result goes to emit as [Cut.Add] and [Cut.End] are called.
func (c *Cut) Begin(emit func(events.Seq, events.Record) error) error {
	c.emit = emit
	return c.emitCheckpoint(c.opening)
}

// Add takes the source's next record. The caller checks the links, and passes over holes.
func (c *Cut) Add(record events.Record) error {
	commit, err := record.Open()
	if err != nil {
		return err
	}
	part, afterHole := checkpointPart(commit), commit.Seq != c.last.Seq+1
	c.last = commit.Header
	if afterHole || part == nil || part.Index == 0 {
		if err := c.End(); err != nil {
			return err
		}
	}
	if afterHole {
		c.whole, c.cut = nil, nil
	}
	if c.whole != nil {
		commit, err = c.pieces.Join(commit)
		if err != nil {
			return err
		}
		c.whole.Fold(commit)
		c.cut.Fold(commit)
	}
	if part != nil {
		return c.addPart(commit, part)
	}
	record, err = record.WithHeader(c.relink(commit.Header))
	if err != nil {
		return err
	}
	return c.emitRecord(commit.Seq, record)
}

// End emits the parts of a checkpoint that was cut short. No fold can use them, so they lose their data.
func (c *Cut) End() error {
	parts := c.parts
	c.parts, c.size = nil, 0
	for _, commit := range parts {
		checkpointPart(commit).Data = nil
	}
	return c.emitCheckpoint(parts)
}

func (c *Cut) addPart(commit events.Commit, part *events.CheckpointPart) error {
	c.parts, c.size = append(c.parts, commit), c.size+len(part.Data)
	if c.size > aggregate.MaxCheckpointSize {
		return errLargeCheckpoint(commit)
	}
	if part.Index != part.Count-1 || len(c.parts) != part.Count {
		return nil
	}
	parts, stored := c.parts, make([]byte, 0, c.size)
	c.parts, c.size, c.pieces = nil, 0, events.Joiner{}
	for _, each := range parts {
		stored = append(stored, checkpointPart(each).Data...)
	}
	if err := c.follow(stored); err != nil {
		return fmt.Errorf("at @%d: %w", commit.Step(), err)
	}
	data, err := c.cut.Checkpoint()
	if err != nil {
		return err
	}
	spread(data, parts)
	return c.emitCheckpoint(parts)
}

// follow continues from a checkpoint of the source if that differs from the fold so far, as the source's readers do.
// This happens after a hole, and can where another policy version wrote the checkpoint.
func (c *Cut) follow(checkpoint []byte) error {
	restored, err := aggregate.Restore(checkpoint)
	if err != nil {
		return err
	}
	if c.whole != nil {
		if same, err := sameState(c.whole, restored); same || err != nil {
			return err
		}
	}
	c.whole = restored
	return c.restoreCut(checkpoint)
}

func sameState(a, b *aggregate.State) (bool, error) {
	storedA, errA := a.Checkpoint()
	storedB, errB := b.Checkpoint()
	return bytes.Equal(storedA, storedB), errors.Join(errA, errB)
}

func (c *Cut) emitCheckpoint(parts []events.Commit) error {
	for _, commit := range parts {
		commit.Header = c.relink(commit.Header)
		record, err := events.Seal(commit)
		if errors.Is(err, events.ErrTooLarge) {
			return fmt.Errorf("the state at @%d is too large for its place: choose a later start", commit.Seq)
		}
		if err != nil {
			return err
		}
		if err := c.emitRecord(commit.Seq, record); err != nil {
			return err
		}
	}
	return nil
}

// relink chains a header to the result, even across a hole. So no record keeps the hash that it has in the source, and
// a cache cannot mistake one log for the other.
func (c *Cut) relink(header events.Header) events.Header {
	if header.Base < c.From {
		header.Base = c.First
	}
	header.Prev = c.link
	return header
}

func (c *Cut) emitRecord(seq events.Seq, record events.Record) error {
	c.link = record.Hash()
	return c.emit(seq, record)
}
