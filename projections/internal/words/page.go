package words

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Page builds text for a terminal. All that goes onto it is made Safe, so no name can start a line of its own.
type Page struct {
	text strings.Builder
}

// Line adds a line.
func (p *Page) Line(format string, args ...any) {
	p.text.WriteString(Safe(fmt.Sprintf(format, args...)) + "\n")
}

// Field adds indented lines, the first of them labelled. Empty ones are left out.
func (p *Page) Field(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			p.Line("  %-8s %s", label, line)
			label = ""
		}
	}
}

// Table adds rows in aligned columns.
func (p *Page) Table(indent string, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Safe(cell)
		}
		fmt.Fprintln(columns, indent+strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a strings.Builder takes everything
	for line := range strings.Lines(aligned.String()) {
		p.text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

func (p *Page) String() string { return p.text.String() }
