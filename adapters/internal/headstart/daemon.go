package headstart

import (
	"regexp"
	"slices"
	"strings"
)

// Daemon is one `tidelog run`.
type Daemon struct {
	call
	command string
	// program is the index of the word `tidelog`.
	program int
	// Observes says that it has --observe.
	Observes bool
	// Alone says that the rest of the command only serves this daemon, and can go with it.
	Alone bool
}

// Daemons returns each start of tidelog in a command.
func Daemons(command string) (daemons []Daemon) {
	calls, _ := callsIn(command) // a command that does not parse starts nothing
	for i, c := range calls {
		program := c.run("tidelog", "run")
		if program < 0 {
			continue
		}
		others := slices.Delete(slices.Clone(calls), i, i+1)
		alone := !slices.ContainsFunc(others, func(other call) bool { return !other.serves(c, command) })
		daemons = append(daemons, Daemon{
			call: c, command: command, program: program, Observes: c.has("--observe"), Alone: alone,
		})
	}
	return daemons
}

// serves reports whether the call only prepares for the daemon, holds it in quotes, or deals with its failure.
func (c call) serves(daemon call, command string) bool {
	source := command[c.statement.From:c.statement.To]
	within := func(prelude string) bool {
		return strings.Contains(prelude, source) || strings.Contains(source, prelude)
	}
	encloses := c.statement.From <= daemon.statement.From && daemon.statement.To <= c.statement.To
	return len(c.words) == 0 || encloses || slices.ContainsFunc(daemon.prelude, within) ||
		slices.Contains([]string{"true", "ulimit"}, c.words[0].text) ||
		c.onlyMentions() && strings.Contains(source, "tidelog")
}

var (
	joinBefore = regexp.MustCompile(`(\S)\s*(&&|;)[\s\\]*$`)
	joinAfter  = regexp.MustCompile(`^\s*(&&|;)\s*(\S)`)
	endsScript = regexp.MustCompile(`^\s*(&&|;|["']|$)`)
)

// Removal returns the edit that takes the daemon out of a command which also does other things.
func (d Daemon) Removal() Edit {
	before, after := d.command[:d.statement.From], d.command[d.statement.To:]
	var edits []Edit
	if found := joinBefore.FindStringSubmatchIndex(before); found != nil && endsScript.MatchString(after) {
		edits = append(edits, Edit{Span{found[2], d.statement.To}, before[found[2]:found[3]]})
	}
	if found := joinAfter.FindStringSubmatch(after); found != nil {
		edits = append(edits, Edit{Span{d.statement.From, d.statement.To + len(found[0])}, found[2]})
	}
	for _, edit := range edits {
		if _, err := callsIn(d.command[:edit.From] + edit.Text + d.command[edit.To:]); err == nil {
			return edit
		}
	}
	// A branch or a pipe needs some command in its place.
	return Edit{d.statement, "true"}
}
