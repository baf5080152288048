// Package terminal writes results and messages so that nothing in them can act on a terminal.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/tidelog/tidelog/projections"
)

// IsTerminal reports whether a person is reading w.
func IsTerminal(w io.Writer) bool {
	switch w := w.(type) {
	case Unblocked:
		return w.terminal
	case *beside:
		return true
	case *os.File:
		return term.IsTerminal(int(w.Fd()))
	}
	return false
}

// JSON writes a value on one line, or indented.
func JSON(w io.Writer, value any, indent bool) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if indent {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := escaping{w}.Write(text.Bytes())
	return err
}

// escaping writes JSON with the control characters escaped that encoders leave as they are.
type escaping struct{ io.Writer }

func (e escaping) Write(text []byte) (int, error) {
	unsafe := func(c rune) bool { return c >= 0x7f && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) }
	if !bytes.ContainsFunc(text, unsafe) {
		return e.Writer.Write(text)
	}
	var safe []byte
	for _, c := range string(text) {
		if unsafe(c) {
			safe = fmt.Appendf(safe, `\u%04x`, c)
		} else {
			safe = append(safe, string(c)...)
		}
	}
	_, err := e.Writer.Write(safe)
	return len(text), err
}

// Lines makes a message of several lines safe, and keeps its line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = projections.Safe(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Logger returns a logger that is readable on a terminal, and writes JSON elsewhere or when asked to.
func Logger(w io.Writer, asJSON bool) zerolog.Logger {
	var out io.Writer = escaping{w}
	if IsTerminal(w) && !asJSON {
		out = zerolog.ConsoleWriter{Out: w, TimeFormat: time.DateTime + " Z07:00", FormatPrepare: makeSafe}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

func makeSafe(fields map[string]any) error {
	for name, value := range fields {
		if text, ok := value.(string); ok {
			fields[name] = projections.Safe(text)
		}
	}
	return nil
}
