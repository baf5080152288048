// Package web shows a log as a page: served and live by [NewHandler], or as one file by [WriteReport].
//
// Both are the same document. The served page asks for each explanation when it needs it, and the
// report carries explanations with it. Either way the words are those of the projections package.
package web

import (
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// Options say which history to show.
type Options struct {
	Source events.Source
	// History answers questions about Source.
	History *projections.History
	// Range is resolved once, so "2h ago" does not move while the page is open.
	Range projections.Range
	// Live says that Source may grow. The page follows it unless Range has an end.
	Live bool
}
