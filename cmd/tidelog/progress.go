package main

import (
	"cmp"
	"context"
	"iter"
	"os"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/events"
)

// waitingFor has the status line of the commands that only wait.
var waitingFor = map[string]string{"run": "waiting for the daemon to start", "stop": "waiting for the daemon to end"}

// showStatus gives a command a status line, if a person is watching it. It returns nil if not.
func showStatus(command *cobra.Command, args []string) *terminal.StatusLine {
	detaches, _ := command.Flags().GetBool("detach")
	isDaemon := (command.Name() == "run" && !detaches) || command.Name() == "supervise"
	isTypedTo := slices.Contains(args, "/dev/stdin") && terminal.IsTerminal(os.Stdin)
	if isDaemon || isTypedTo || !terminal.IsTerminal(os.Stderr) {
		return nil
	}
	line, out, errOut := terminal.ShowStatus(os.Stdout, os.Stderr, cmp.Or(waitingFor[command.Name()], "working"))
	command.SetOut(out)
	command.SetErr(errOut)
	return line
}

const readingTheLog = "reading the log"

// watchReads wraps a source so that the command's status line, if it has one, shows the progress of long reads.
func watchReads(command *cobra.Command, source events.Source) events.Source {
	if terminal.StatusLineOf(command.ErrOrStderr()) == nil {
		return source
	}
	w := &watched{Source: source}
	w.report, w.finish = terminal.Progress(command.ErrOrStderr(), readingTheLog)
	return w
}

type watched struct {
	events.Source
	report func(done, total uint64)
	finish func()
	// latest is the read that began last. shown is the one on the status line, or nil once that has ended.
	latest, shown atomic.Pointer[reading]
}

// A reading is the range that a read belongs to. Consecutive reads with the same end count as one, as a query that
// stops at each checkpoint makes many.
type reading struct{ from, to events.Seq }

func (w *watched) Read(ctx context.Context, from, to events.Seq) iter.Seq2[events.Record, error] {
	if from >= to {
		return w.Source.Read(ctx, from, to)
	}
	return func(yield func(events.Record, error) bool) {
		own := &reading{from, to}
		if before := w.latest.Load(); before != nil && before.to == to {
			own.from = min(from, before.from)
		}
		w.latest.Store(own)
		w.shown.Store(own)
		defer w.release(own)
		seq := from
		for record, err := range w.Source.Read(ctx, from, to) {
			if w.shown.Load() == own || w.shown.CompareAndSwap(nil, own) {
				w.report(uint64(seq-own.from), uint64(to-own.from))
			}
			seq++
			if !yield(record, err) {
				return
			}
		}
	}
}

func (w *watched) release(own *reading) {
	if w.shown.CompareAndSwap(own, nil) {
		w.finish()
	}
}
