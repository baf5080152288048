package terminal

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a command may print nothing before its progress is shown.
const patience = time.Second

// Progress returns a function that reports how far some work has come, and one that clears the report. If w has a
// [StatusLine], the latest work is shown there. Otherwise a line is printed every five seconds.
func Progress(w io.Writer, what string) (report func(done, total uint64), finish func()) {
	if line := StatusLineOf(w); line != nil {
		p := line.addPhase(what)
		return p.report, p.finish
	}
	next := time.Now().Add(patience)
	return func(done, total uint64) {
		if total > 0 && time.Now().After(next) {
			next = time.Now().Add(5 * patience)
			fmt.Fprintf(w, "%s: %d%%\n", what, 100*done/total)
		}
	}, func() {}
}

// A StatusLine shows on a terminal that a command is working. It is cleared before any other output. Rest and End may
// be called on nil.
type StatusLine struct {
	terminal io.Writer
	now      func() time.Time

	mu sync.Mutex
	// doing is shown while no phase has a figure, unless it is "".
	doing  string
	phases []*phase
	// began is the command's start. printed is when it last wrote to the terminal, and figured when a figure was drawn.
	began, printed, figured time.Time
	shown, midLine, ended   bool
}

type phase struct {
	what string
	// percent is negative while there is no figure.
	percent atomic.Int64
}

func (p *phase) report(done, total uint64) {
	if total > 0 {
		p.percent.Store(int64(100 * done / total))
	}
}

func (p *phase) finish() { p.percent.Store(-1) }

// ShowStatus starts a status line on stderr, which is a terminal. It returns the writers to use from now on.
func ShowStatus(stdout, stderr *os.File, doing string) (line *StatusLine, out, errOut io.Writer) {
	line = &StatusLine{terminal: stderr, now: time.Now, doing: doing, began: time.Now()}
	go func() {
		for line.draw() {
			time.Sleep(patience / 5)
		}
	}()
	info, err := stdout.Stat()
	switch {
	case IsTerminal(stdout):
		out = &beside{stdout, line}
	case err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		out = &piped{to: stdout, line: line}
	default:
		out = stdout
	}
	return line, out, &beside{stderr, line}
}

// StatusLineOf returns the one on w's terminal, or nil.
func StatusLineOf(w io.Writer) *StatusLine {
	if shared, ok := w.(*beside); ok {
		return shared.line
	}
	return nil
}

func (s *StatusLine) addPhase(what string) *phase {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &phase{what: what}
	p.finish()
	s.phases = append(s.phases, p)
	return p
}

// draw reports false once the line has ended.
func (s *StatusLine) draw() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if s.ended || s.midLine || now.Sub(s.began) < patience || now.Sub(s.printed) < patience {
		return !s.ended
	}
	for _, p := range slices.Backward(s.phases) {
		if percent := p.percent.Load(); percent >= 0 {
			s.figured = now
			s.show(fmt.Sprintf("%s: %d%%", p.what, percent))
			return true
		}
	}
	switch {
	case now.Sub(s.figured) < patience:
		// The figure stays through a short pause between two phases.
	case s.doing == "":
		s.clear()
	default:
		s.show(fmt.Sprintf("%s: %s", s.doing, now.Sub(s.began).Truncate(time.Second)))
	}
	return true
}

const eraseLine = "\x1b[K"

// show leaves the cursor at the line's start, so that what another program prints takes the line's place.
func (s *StatusLine) show(text string) {
	fmt.Fprint(s.terminal, "\r"+text+eraseLine+"\r")
	s.shown = true
}

func (s *StatusLine) clear() {
	if s.shown {
		fmt.Fprint(s.terminal, "\r"+eraseLine)
	}
	s.shown = false
}

// Rest stops showing the elapsed time, for a command that is meant to wait. Percentages are still shown.
func (s *StatusLine) Rest() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doing = ""
}

// End takes the line away for good.
func (s *StatusLine) End() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	s.ended = true
}

// beside writes to the terminal that has a status line.
type beside struct {
	to   io.Writer
	line *StatusLine
}

func (b *beside) Write(text []byte) (int, error) {
	s := b.line
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	n, err := b.to.Write(text)
	if n > 0 {
		s.printed, s.midLine = s.now(), !bytes.HasSuffix(text, []byte("\n"))
	}
	return n, err
}

// piped writes to a pipe whose reader may print on the same terminal. The status line is cleared before output that
// follows a pause, and stays during a steady stream. It is not drawn while the reader, such as a pager, blocks the
// write.
type piped struct {
	to    io.Writer
	line  *StatusLine
	wrote time.Time
}

func (p *piped) Write(text []byte) (int, error) {
	s := p.line
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now().Sub(p.wrote) >= patience {
		s.clear()
	}
	p.wrote = s.now()
	return p.to.Write(text)
}
