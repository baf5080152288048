package projections

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/projections/internal/words"
)

func (s Spend) cells() []string {
	if s.Cost == nil {
		return []string{fmt.Sprintf("%.2f", s.Hours), "-"}
	}
	return []string{fmt.Sprintf("%.2f", s.Hours), words.Money(*s.Cost)}
}

func (s Spend) inWords() string {
	if s.Cost == nil {
		return fmt.Sprintf("%.2f node-hours", s.Hours)
	}
	return fmt.Sprintf("%.2f node-hours, %s", s.Hours, words.Money(*s.Cost))
}

func (a Audit) String() string {
	const mostWaste, mostNodes = 10, 3
	var page words.Page
	page.Line("%s from %s to %s", a.Total.inWords(), words.Clock(a.Since), words.Clock(a.Until))
	if a.Trimmed {
		page.Line("History before that was trimmed or not exported, and is not counted.")
	}
	if len(a.Waste) > 0 {
		page.Line("")
		page.Line("Worst waste first:")
	}
	for i, waste := range a.Waste[:min(len(a.Waste), mostWaste)] {
		count := words.Count(len(waste.Nodes), "node")
		page.Line("%d. %s: %s on %s of type %s", i+1, waste.Kind, waste.inWords(), count, waste.Type)
		nodes := strings.Join(waste.Nodes[:min(len(waste.Nodes), mostNodes)], ", ")
		if more := len(waste.Nodes) - mostNodes; more > 0 {
			nodes += fmt.Sprintf(" and %d more", more)
		}
		page.Field("cause", waste.Cause)
		page.Field("nodes", nodes)
		page.Field("cure", waste.Cure)
	}
	if more := len(a.Waste) - mostWaste; more > 0 {
		page.Line("and %d more; --json and --csv list them all", more)
	}
	rows := [][]string{{"REASON", "TYPE", "HOURS", "COST"}}
	for _, usage := range a.Usage {
		rows = append(rows, append([]string{usage.Reason, usage.Type}, usage.cells()...))
	}
	rows = append(rows, append([]string{"total", ""}, a.Total.cells()...))
	if a.Total.Cost == nil {
		for i := range rows {
			rows[i] = rows[i][:3]
		}
	}
	page.Line("")
	page.Table("", rows)
	return page.String()
}

// WriteCSV writes one row for each usage, the total, and each waste. A spreadsheet takes no cell for a formula.
func (a Audit) WriteCSV(w io.Writer) error {
	rows := [][]string{{"section", "reason", "type", "hours", "cost", "cause", "nodes"}}
	add := func(section, reason, nodeType string, spend Spend, cause string, nodes []string) {
		cost := ""
		if spend.Cost != nil {
			cost = strconv.FormatFloat(*spend.Cost, 'f', 6, 64)
		}
		hours := strconv.FormatFloat(spend.Hours, 'f', 6, 64)
		rows = append(rows, []string{
			section, reason, asText(nodeType), hours, cost, asText(cause), asText(strings.Join(nodes, " ")),
		})
	}
	for _, usage := range a.Usage {
		add("usage", usage.Reason, usage.Type, usage.Spend, "", nil)
	}
	add("total", "", "", a.Total, "", nil)
	for _, waste := range a.Waste {
		add("waste", waste.Kind, waste.Type, waste.Spend, waste.Cause, waste.Nodes)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText marks a cell that a spreadsheet would run as a formula, or turn into a number or a date.
func asText(cell string) string {
	cell = words.Safe(cell)
	trimmed := strings.TrimSpace(cell)
	if trimmed == "" {
		return cell
	}
	formula := strings.ContainsRune("=+-@", rune(trimmed[0]))
	numeric := strings.Trim(trimmed, "0123456789.,:/-eE%") == ""
	if formula || numeric {
		return "'" + cell
	}
	return cell
}
