package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

// A call is one use of a port, running beside the loop.
type call struct {
	// deadline is a log time. The loop enforces it, so that it holds in virtual time too.
	deadline time.Duration
	timeout  time.Duration
	cancel   context.CancelCauseFunc
	// ended, if set, is called on the loop's goroutine before the result is taken in.
	ended func()
	over  bool
}

// start runs a call and posts the function that it returns, which takes the result into a step.
func (l *Loop) start(timeout time.Duration, run func(context.Context) func()) *call {
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &call{deadline: l.now() + timeout, timeout: timeout, cancel: cancel}
	l.calls = append(l.calls, c)
	l.clock.Go(func() {
		result := run(ctx)
		l.post(func() {
			cancel(nil)
			c.over = true
			if c.ended != nil {
				c.ended()
			}
			result()
		})
	})
	return c
}

// expireCalls ends the calls that are overdue, and returns the next deadline, or latest if that is sooner.
func (l *Loop) expireCalls(now, latest time.Duration) time.Duration {
	l.calls = slices.DeleteFunc(l.calls, func(c *call) bool { return c.over })
	for _, c := range l.calls {
		if c.deadline > now {
			latest = min(latest, c.deadline)
		} else {
			c.cancel(fmt.Errorf("no answer within %s", c.timeout))
		}
	}
	return latest
}

func (l *Loop) endCalls() {
	for _, c := range l.calls {
		c.cancel(nil)
	}
	// An updater's children must be gone before another daemon may start its own.
	if system, ok := l.clock.(*systemClock); ok {
		system.calls.Wait()
	}
}

// problemOf classifies a call's error, and redacts and bounds its text for the log.
func (l *Loop) problemOf(ctx context.Context, err error) events.Problem {
	problem := events.Problem{Class: events.ProblemUnknown, Message: err.Error()}
	if known, ok := errors.AsType[*events.Problem](err); ok {
		problem = *known
	}
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, context.Canceled) {
		problem.Message = strings.ReplaceAll(problem.Message, context.Canceled.Error(), cause.Error())
	}
	return l.cleanProblem(problem)
}

// textOf is problemOf as one text, which is "" for no error.
func (l *Loop) textOf(ctx context.Context, err error) string {
	if err == nil {
		return ""
	}
	return l.problemOf(ctx, err).Error()
}

func (l *Loop) cleanProblem(problem events.Problem) events.Problem {
	problem.Code, problem.Message, problem.Fix = l.clean(problem.Code), l.clean(problem.Message), l.clean(problem.Fix)
	return problem
}

// clean removes secrets from an outside system's text, and bounds it.
func (l *Loop) clean(text string) string {
	if text != "" && l.options.Redact != nil {
		text = l.options.Redact(text)
	}
	return observe.Clip(text)
}
