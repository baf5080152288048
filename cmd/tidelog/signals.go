package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
)

// endsInOwnTime is the annotation of the commands that must clean up after a signal, and so are not ended by
// endSoonAfterSignal.
const endsInOwnTime = "ends-in-own-time"

// endSoonAfterSignal exits shortly after a signal, even if the command is blocked on I/O or busy computing. Temporary
// files are removed when the command's context ends.
func endSoonAfterSignal(command *cobra.Command) {
	const grace = 300 * time.Millisecond
	ctx, stop := command.Context(), func() {}
	// Under nohup a hang-up is to be ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	command.SetContext(ctx)
	context.AfterFunc(ctx, func() {
		stop()
		time.Sleep(grace)
		// The write may block too.
		go command.PrintErrln("tidelog: interrupted")
		time.Sleep(grace / 10)
		os.Exit(exitFailed)
	})
}

// outliveTerminal keeps a daemon running when its terminal or the reader of its output goes. The signals are
// caught and not ignored, since children would inherit that.
func outliveTerminal(logger zerolog.Logger) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for range hangUps {
			logger.Info().Msg("SIGHUP changes nothing: edits are picked up unaided, and `tidelog stop` ends the daemon")
		}
	}()
}
