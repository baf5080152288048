package daemon

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/providers"
)

const (
	// A loop that takes no step for slowAfter fails `status --check`, and commands are refused. After hungAfter
	// /healthz fails too. On NATS that limit is hungOnNATSAfter, as one append may have to wait for an election.
	slowAfter       = 10 * time.Second
	hungAfter       = 30 * time.Second
	hungOnNATSAfter = 2 * time.Minute
)

func (d *Daemon) silentFor(limit time.Duration) error {
	loop := d.loop.Load()
	if loop == nil || loop.Silence() < limit {
		return nil
	}
	return fmt.Errorf("the loop of pid %d has hung for %s, perhaps on the log's disk",
		os.Getpid(), loop.Silence().Round(time.Second))
}

func (d *Daemon) hung() error {
	if log := d.log.Load(); log != nil && log.Replicated() {
		return d.silentFor(hungOnNATSAfter)
	}
	return d.silentFor(hungAfter)
}

func (d *Daemon) noteStall(err error) {
	if err == nil {
		d.stalled.Store(nil)
		d.options.Logger.Info().Msg("the log can be written again")
	} else if d.stalled.Swap(&err) == nil {
		d.options.Logger.Error().Err(err).Msg("the log cannot be written; nothing is done until it can")
	}
}

// loopProblems returns the problems that keep the daemon from acting.
func (d *Daemon) loopProblems() (problems []string) {
	if stalled := d.stalled.Load(); stalled != nil {
		problems = append(problems, "the log cannot be written, so nothing is launched or removed: "+(*stalled).Error())
	}
	if err := d.silentFor(slowAfter); err != nil {
		problems = append(problems, err.Error())
	}
	return problems
}

// historyProblems returns the problems that put the history at risk while the daemon keeps scaling. ofLog has those
// that the log itself reports.
func (d *Daemon) historyProblems(ofLog error) (problems []string) {
	if ofLog != nil {
		problems = strings.Split(ofLog.Error(), "\n")
	}
	if why := d.unmoved.Load(); why != nil {
		problems = append(problems, *why)
	}
	if why := d.fleeting.Load(); why != nil && !d.cluster.Settings().Log.Ephemeral {
		problems = append(problems, *why)
	}
	return problems
}

// warning is what `ray status` shows.
func (d *Daemon) warning() string {
	problems := d.historyProblems(d.log.Load().Health())
	if len(problems) == 0 {
		return ""
	}
	return "tidelog goes on scaling, but " + strings.Join(problems, "; and ")
}

// checkStorage finds out whether a directory would be lost with the container. It finishes in the background if the
// Kubernetes API server is slow.
func (d *Daemon) checkStorage(ctx context.Context, ports providers.Ports, dir string) {
	d.fleeting.Store(nil)
	if dir == "" {
		return
	}
	known := make(chan struct{})
	go func() {
		defer close(known)
		why, err := ports.Fleeting(ctx, dir)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			d.options.Logger.Warn().Err(err).Msg("cannot tell whether the history would outlive this pod")
		}
		if why == "" {
			return
		}
		why += ", or set `archive` to s3://BUCKET/PREFIX; `ephemeral_log: true` accepts the loss"
		d.fleeting.Store(&why)
		if !d.cluster.Settings().Log.Ephemeral {
			d.options.Logger.Warn().Msg(why)
		}
	}()
	select {
	case <-known:
	case <-time.After(2 * time.Second):
	}
}
