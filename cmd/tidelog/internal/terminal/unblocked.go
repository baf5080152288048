package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/rs/zerolog/diode"
)

// Unblocked is a writer that never waits for its reader. It drops the oldest lines that nobody has read.
type Unblocked struct {
	diode.Writer
	terminal bool
}

// Unblock puts a buffer before w.
func Unblock(w io.Writer) Unblocked {
	const lines = 2000
	unclosable := struct{ io.Writer }{w}
	return Unblocked{terminal: IsTerminal(w), Writer: diode.NewWriter(unclosable, lines, 0, func(missed int) {
		fmt.Fprintf(w, `{"level":"warn","message":"%d lines were dropped, as nothing read them"}`+"\n", missed)
	})}
}

// Flush ends the writer, and gives its reader a moment to take the rest.
func (u Unblocked) Flush() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = u.Close()
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}
