// Package web shows a log as a page: served and live by [NewHandler], or as one file by [WriteReport].
//
// Both are the same document. The served page asks for each explanation when it needs it, and the
// report carries explanations with it. Either way, all that it shows comes from the projections package.
package web

import (
	"cmp"

	"github.com/tidelog/tidelog/projections"
)

// Options say which history to show.
type Options struct {
	History *projections.History
	// Range is resolved once, so "2h ago" does not move while the page is open.
	Range projections.Range
	// SourceFlags end each command that the page offers, so that it reads the same log.
	SourceFlags []string

	// budget replaces the usual one in tests.
	budget projections.PageBudget
}

func (o Options) pageBudget() projections.PageBudget {
	return cmp.Or(o.budget, projections.FullPageBudget())
}

// An opening is the first data that the page loads.
type opening struct {
	// Server differs between two runs of `tidelog ui`, and is "" in a report.
	Server      string   `json:"server,omitempty"`
	SourceFlags []string `json:"source_flags,omitempty"`
}
