package daemon

import (
	"slices"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// linesPerStep keeps a large step from flooding the daemon's output. `tidelog timeline` has it all.
const linesPerStep = 20

// A narrator prints what the daemon does, and what goes wrong.
type narrator struct {
	logger zerolog.Logger
	// failing has the views whose failure has been printed.
	failing map[events.View]bool
}

func newNarrator(logger zerolog.Logger) *narrator {
	return &narrator{logger: logger, failing: map[events.View]bool{}}
}

func (n *narrator) tell(step dispatch.Step) {
	lines := 0
	for _, event := range step.Events {
		level, text := n.judge(event)
		if level == zerolog.Disabled {
			continue
		}
		lines++
		if lines > linesPerStep {
			continue
		}
		if text == "" {
			text, _ = projections.Narrate(step.State, event)
		}
		line := n.logger.WithLevel(level).Uint64("seq", uint64(step.State.Now().Seq))
		if node := step.State.Node(projections.NodeOf(event)); node != nil {
			line = line.Str("node", node.Name())
		}
		line.Msg(text)
	}
	if lines > linesPerStep {
		n.logger.Info().Int("events", lines-linesPerStep).Msg("more happened in this step; see `tidelog timeline`")
	}
}

// judge returns the level at which to print an event. It also returns a text where [projections.Narrate] would need the
// state before the event, which is gone by now.
func (n *narrator) judge(event events.Event) (zerolog.Level, string) {
	switch e := event.(type) {
	case *events.ViewFailed:
		n.failing[e.View] = true
		return zerolog.WarnLevel, ""
	case *events.ViewSeen:
		if n.failing[e.View] {
			n.failing[e.View] = false
			return zerolog.InfoLevel, "the view of " + string(e.View) + " is back"
		}
	case *events.DaemonStarted:
		if e.Crash != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.ConfigChanged:
		return zerolog.InfoLevel, "config in force"
	case *events.RayClusterChanged:
		return zerolog.InfoLevel, "connected to Ray session " + e.Session
	case *events.RayVersionSeen:
		if e.Version.Untested() {
			return zerolog.WarnLevel, ""
		}
		return zerolog.InfoLevel, ""
	case *events.RayCallsFailing:
		if len(e.Calls) > 0 {
			return zerolog.WarnLevel, ""
		}
		return zerolog.InfoLevel, ""
	case *events.UpdaterExited:
		if e.Error != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.StoppedChanged:
		notReusable := func(worker events.StoppedWorker) bool { return worker.Prospect != events.ProspectReusable }
		if slices.ContainsFunc(e.Set, notReusable) {
			return zerolog.WarnLevel, ""
		}
	case *events.Swept:
		if e.Problem != (events.Problem{}) {
			return zerolog.WarnLevel, ""
		}
		return zerolog.InfoLevel, ""
	case *events.Nudged:
		if e.Error != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.RayIdentified:
		if e.Doubt != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.PricesSeen:
		if e.Problem != (events.Problem{}) {
			return zerolog.WarnLevel, ""
		}
		return zerolog.InfoLevel, ""
	case *events.Forewarned:
		if e.Error != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.Resized:
		if e.Error != "" {
			return zerolog.WarnLevel, ""
		}
	case *events.ExpiryWarning:
		if e.Withdrawn {
			return zerolog.InfoLevel, ""
		}
		return zerolog.WarnLevel, ""
	case *events.Expired:
		if e.Error != "" {
			return zerolog.WarnLevel, ""
		}
		return zerolog.InfoLevel, ""
	case *events.LaunchFailed, *events.TerminateFailed, *events.ConfigRejected, *events.RivalChanged,
		*events.AbandonLaunch, *events.Interrupted,
		*events.NotRun, *events.FitExpired:
		return zerolog.WarnLevel, ""
	case *events.Launch, *events.RayJoined, *events.RayLost, *events.Update, *events.Drain,
		*events.Terminated, *events.Advice,
		*events.Pinned, *events.Unpinned, *events.RemovalRequested, *events.Paused, *events.Resumed, *events.Nudge,
		*events.RemovalCancelled, *events.Sweep, *events.Forewarn, *events.SchedulesTurned:
		return zerolog.InfoLevel, ""
	}
	return zerolog.Disabled, ""
}
