package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// RepairOptions names a log. Cluster is used only if the data directory remembers none.
type RepairOptions struct {
	Options
	// By is logged with each loss.
	By events.Author
	// Progress, if set, is told how far the reading has come.
	Progress func(done, total uint64)
}

// Repairs is what Repair found and did.
type Repairs struct {
	// Damage is empty if the log was sound.
	Damage []string `json:"damage"`
	Lost   []Range  `json:"lost"`
	// Kept is where the damaged stream is now.
	Kept string     `json:"kept,omitempty"`
	Head events.Seq `json:"head"`
}

// Repair reads all of a log that no daemon is using. It mends each copy from the other, and where
// neither has a record, carries on from the last state that can be folded.
func Repair(ctx context.Context, options RepairOptions) (_ Repairs, err error) {
	options.Options, err = withLastPlaces(options.Options)
	if err != nil {
		return Repairs{}, err
	}
	rivalAlive := errors.New("a daemon holds this log's lease: stop it, and any standby, first")
	s, err := attach(ctx, options.Options, rivalAlive)
	if err != nil {
		return Repairs{}, err
	}
	defer func() { err = errors.Join(err, s.detach()) }()
	if err := s.listArchives(ctx); err != nil {
		return Repairs{}, err
	}
	r := &repair{
		Store: s, by: options.By, progress: options.Progress, done: Repairs{Damage: []string{}, Lost: []Range{}},
	}
	if err := r.run(ctx); err != nil {
		return r.done, err
	}
	r.done.Kept, r.done.Head = s.kept, s.head()
	if err := s.remember(func(p *places) { p.Held = nil }); err != nil {
		return r.done, err
	}
	return r.done, s.noteHeld()
}

func withLastPlaces(options Options) (Options, error) {
	if options.NATSURL == "" && !IsDataDir(options.DataDir) {
		return options, fmt.Errorf("no log at %s: %w", options.DataDir, fs.ErrNotExist)
	}
	// The file only supplies defaults, and is written again at the end.
	last, _ := dataDir(options.DataDir).readPlaces()
	options.ArchiveSetting, options.Cluster = last.Setting, cmp.Or(last.Cluster, options.Cluster)
	if options.Archive != "" && options.Cluster == "" {
		return options, errors.New("an archive has a folder for each cluster: give --cluster")
	}
	return options, nil
}

type repair struct {
	*Store
	by       events.Author
	progress func(done, total uint64)
	done     Repairs
}

// The log is read twice: as one, and then the archive on its own.
const firstReading, secondReading = 0, 1

// reporter returns the progress callback for one of the two readings.
func (r *repair) reporter(reading uint64, first, last events.Seq) func(events.Seq) {
	return func(seq events.Seq) {
		if length := uint64(last - first); r.progress != nil {
			r.progress(reading*length+min(length, uint64(seq-first)), 2*length)
		}
	}
}

// note records damage, and passes any other error on.
func (r *repair) note(err error) error {
	if !errors.Is(err, events.ErrDamaged) {
		return err
	}
	if !slices.Contains(r.done.Damage, err.Error()) {
		r.done.Damage = append(r.done.Damage, err.Error())
	}
	return nil
}

func (r *repair) run(ctx context.Context) (err error) {
	r.mark, err = readMark(r.dir.markFile())
	if err := r.note(err); err != nil {
		return err
	}
	r.mended = func(damage error) { _ = r.note(damage) }
	r.history.bypassed = r.mended
	broken := r.reconcile(ctx, nil)
	if err := r.note(broken); err != nil {
		return err
	}
	found, err := r.survey(ctx, r.mark)
	if err != nil || (found.head == 0 && broken == nil) {
		return err
	}
	first, _ := r.archiveBounds(ctx)
	if found.First <= found.Last {
		first = earliest(first, found.First)
	}
	lost, err := r.findLoss(ctx)
	if err != nil {
		return err
	} else if lost != nil {
		_ = r.note(lost)
		first = earliest(first, lost.ranges[0].From)
	}
	first = max(first, 1)
	seen, err := inspect(ctx, r.history, first, found.head, r.reporter(firstReading, first, found.head))
	if err != nil {
		return err
	}
	if err := r.saveReadable(ctx, seen); err != nil {
		return err
	}
	for _, hole := range seen.unlogged {
		_ = r.note(hole)
		if hole.From <= seen.good {
			r.done.Lost = append(r.done.Lost, Range{From: hole.From, To: hole.To})
		}
	}
	if seen.good < found.head {
		r.done.Lost = append(r.done.Lost, Range{From: seen.good + 1, To: found.head})
	}
	if broken == nil && len(r.done.Lost) == 0 {
		return nil
	}
	return r.carryOn(ctx, seen, found.head, broken != nil)
}

// saveReadable gets all that can be read into the archive, whose own damage it mends on the way.
func (r *repair) saveReadable(ctx context.Context, seen inspection) error {
	if seen.good == 0 {
		return nil
	}
	r.oldest.Store(uint64(seen.firstBase))
	r.last.Store(uint64(seen.end.Last.Seq))
	if _, shipped, _ := r.archive.Bounds(ctx); shipped < r.head() {
		if err := r.note(r.archive.Ship(ctx, r.Store)); err != nil {
			return err
		}
	}
	r.archive.Secured = r.reporter(secondReading, seen.firstBase, r.head())
	for next := seen.firstBase; next <= r.head(); {
		mended, err := r.archive.Secure(ctx, r.Store, next, r.head())
		r.logMended(mended, archiveMended)
		var hole *events.MissingError
		if !errors.As(err, &hole) {
			return r.note(err)
		}
		next = max(next, hole.To) + 1
	}
	return nil
}

func (r *repair) carryOn(ctx context.Context, seen inspection, head events.Seq, replace bool) error {
	after := seen.end
	if after.Last.Seq != head {
		after.Last.Seq, after.Hash = head, events.Hash{}
	}
	records, err := reseed(ctx, resumption{source: r.Store, good: seen.good, after: after, lost: r.done.Lost, by: r.by})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	// From here on the log changes, and an interruption would leave that half done.
	ctx = context.WithoutCancel(ctx)
	if replace {
		r.kept, err = r.dir.keepingPlace()
		if err == nil {
			err = r.replaceStream(ctx, head+1, records, r.kept)
		}
	} else {
		for i := 0; i < len(records) && err == nil; i++ {
			err = r.stream.Append(ctx, head+1+events.Seq(i), records[i])
		}
	}
	if err != nil {
		return err
	}
	end := head + events.Seq(len(records))
	if err := r.adopt(ctx, survey{head: end}); err != nil {
		return err
	}
	if seen.good == 0 {
		if err := r.setArchiveAside(ctx); err != nil {
			return err
		}
	}
	return r.archive.Ship(ctx, r.Store)
}

// setArchiveAside moves a local archive in which nothing can be folded, so that history starts at a base again.
func (r *repair) setArchiveAside(ctx context.Context) error {
	if err := os.MkdirAll(r.kept, 0o700); err != nil {
		return err
	}
	err := os.Rename(r.dir.archive(), filepath.Join(r.kept, "archive"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return r.local.Refresh(ctx)
}
