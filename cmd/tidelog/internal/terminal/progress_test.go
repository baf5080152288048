package terminal

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// screen is as much of a terminal as a status line uses.
type screen struct {
	lines  []string
	column int
}

func (s *screen) Write(data []byte) (int, error) {
	for _, c := range strings.ReplaceAll(string(data), eraseLine, "\x00") {
		line := &s.lines[len(s.lines)-1]
		switch c {
		case 0:
			*line = (*line)[:s.column]
		case '\r':
			s.column = 0
		case '\n':
			s.lines, s.column = append(s.lines, ""), 0
		default:
			*line = (*line)[:s.column] + string(c) + (*line)[min(s.column+1, len(*line)):]
			s.column++
		}
	}
	return len(data), nil
}

func TestAStatusLineShowsWorkAndGivesWayToOutput(t *testing.T) {
	display, now := &screen{lines: []string{""}}, time.Unix(100, 0)
	line := &StatusLine{terminal: display, now: func() time.Time { return now }, doing: "working", began: now}
	out, pipe := &beside{display, line}, &piped{to: display, line: line}
	read, endReading := Progress(out, "reading the log")
	try, endTrying := Progress(out, "trying")
	write := func(w io.Writer, text string) func() { return func() { fmt.Fprint(w, text) } }
	for i, step := range []struct {
		do   func()
		wait time.Duration
		want string
	}{
		{func() { read(1, 4) }, patience / 2, ""},
		{func() {}, patience / 2, "reading the log: 25%"},
		{func() { try(1, 10) }, 0, "trying: 10%"},
		{endTrying, 0, "reading the log: 25%"},
		{endReading, patience / 2, "reading the log: 25%"},
		{func() {}, patience / 2, "working: 2s"},
		{write(out, "a"), patience, "a"},
		{write(out, "b\n"), patience / 2, "ab|"},
		{func() {}, 3 * patience / 2, "ab|working: 5s"},
		{write(pipe, "{\n"), 0, "ab|{|working: 5s"},
		{line.Rest, 0, "ab|{|"},
		{func() { read(4, 4) }, 0, "ab|{|reading the log: 100%"},
		{line.End, patience, "ab|{|"},
	} {
		step.do()
		now = now.Add(step.wait)
		line.draw()
		if got := strings.Join(display.lines, "|"); got != step.want {
			t.Fatalf("after step %d the screen has %q, want %q", i, got, step.want)
		}
	}
}
