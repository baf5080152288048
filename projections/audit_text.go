package projections

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

func cells(s Spend) []string {
	if s.Cost == nil {
		return []string{fmt.Sprintf("%.2f", s.Hours), "-"}
	}
	return []string{fmt.Sprintf("%.2f", s.Hours), words.Money(*s.Cost)}
}

// An auditRow is a usage or a group.
type auditRow struct {
	names []string
	spend Spend
}

// rows returns those that add up to the total, and the headings of their names.
func (a Audit) rows() (headings []string, rows []auditRow) {
	if a.By != "" {
		for _, group := range a.Groups {
			rows = append(rows, auditRow{[]string{group.Key}, group.Spend})
		}
		return []string{"key"}, rows
	}
	for _, usage := range a.Usage {
		rows = append(rows, auditRow{[]string{usage.Reason, usage.Type}, usage.Spend})
	}
	return []string{"reason", "type"}, rows
}

func (a Audit) String() string {
	var page words.Page
	a.writeUnknown(&page)
	page.Line("%s from %s to %s", money.Words(a.Total), words.Clock(a.Since), words.Clock(a.Until))
	if a.Trimmed {
		page.Line("History before that was trimmed or not exported, and is not counted.")
	}
	var lookedUp []string
	for _, name := range slices.Sorted(maps.Keys(a.PriceSources)) {
		if source := a.PriceSources[name]; source != writtenPrice {
			lookedUp = append(lookedUp, fmt.Sprintf("%s (%s)", name, advice.Market(events.Market(source))))
		}
	}
	if len(lookedUp) > 0 {
		page.Line("List prices were looked up for %s, and leave out any discount.", words.Some(lookedUp, 8))
	}
	headings := []string{"REASON", "TYPE"}
	_, rows := a.rows()
	if a.By == "" {
		writeFindings(&page, a.Findings)
	} else {
		headings = []string{strings.ToUpper(a.By)}
	}
	total := auditRow{make([]string, len(headings)), a.Total}
	total.names[0] = "total"
	table := [][]string{append(headings, "HOURS", "COST")}
	for _, row := range append(rows, total) {
		table = append(table, slices.Concat(row.names, cells(row.spend), []string{money.LeftOut(row.spend)}))
	}
	if a.Total.Cost == nil {
		for i := range table {
			table[i] = table[i][:len(headings)+1]
		}
	}
	page.Line("")
	page.Table("", table)
	return page.String()
}

// WriteCSV writes one row for each usage or group and no total, so that each column of figures can be summed. A name
// that a spreadsheet would run or convert begins with an apostrophe.
func (a Audit) WriteCSV(w io.Writer) error {
	figure := func(value float64) string { return strconv.FormatFloat(value, 'f', 6, 64) }
	headings, rows := a.rows()
	table := [][]string{append(headings, "hours", "cost", "unpriced_hours", "uncertain_hours")}
	for _, row := range rows {
		line := slices.Clone(row.names)
		if a.By != "day" {
			for i := range line {
				line[i] = asText(line[i])
			}
		}
		cost, spend := "", row.spend
		if spend.Cost != nil {
			cost = figure(*spend.Cost)
		}
		line = append(line, figure(spend.Hours), cost, figure(spend.UnpricedHours), figure(spend.UncertainHours))
		table = append(table, line)
	}
	return csv.NewWriter(w).WriteAll(table)
}

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?`

var converted = regexp.MustCompile(
	`(?i)^(true|false|\d+[ ./-]?` + month + `[\d ./-]*|` + month + `[ ./-]?\d[\d ,./-]*)$`)

// asText marks a cell that a spreadsheet would run as a formula, or turn into a number or a date.
func asText(cell string) string {
	cell = words.Safe(cell)
	trimmed := strings.TrimSpace(cell)
	if trimmed == "" {
		return cell
	}
	formula := strings.ContainsRune("=+-@", rune(trimmed[0]))
	numeric := strings.Trim(trimmed, "0123456789.,:/-eE%") == ""
	if formula || numeric || converted.MatchString(trimmed) {
		return "'" + cell
	}
	return cell
}
