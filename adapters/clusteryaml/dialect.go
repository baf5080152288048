package clusteryaml

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

// Drivable returns an error if tidelog cannot run a cluster from this file.
func (c *Config) Drivable() error { return c.origin.undrivable }

func (l *loader) whyUndrivable() error {
	switch d := l.dialect; {
	case d.ListedHosts && l.config.Provider.CoordinatorAddress != "":
		return fmt.Errorf("tidelog cannot drive provider %q through a coordinator: "+
			"list the hosts in head_ip and worker_ips", d.Name)
	case d.Connect != nil:
		return nil
	case d.Instead != "":
		return fmt.Errorf("tidelog does not drive provider %q from a file: use %s", d.Name, d.Instead)
	}
	driven := table.Names(func(d table.Provider) bool { return d.Connect != nil && !d.ReadOnly })
	return fmt.Errorf("tidelog cannot drive provider %q: it runs %s, "+
		"and `tidelog run --observe` explains a cluster that something else sizes",
		l.dialect.Name, english.WordSeries(driven, "and"))
}

func (l *loader) readDialect() {
	name := l.provider.text("type")
	dialect, known := table.Find(name)
	l.dialect, l.config.Dialect, l.config.Policy.Provider = dialect, dialect, name
	if known {
		return
	}
	choice := english.WordSeries(table.Names(func(d table.Provider) bool { return d.Connect != nil }), "or")
	switch guess := Suggest(name, table.Names(func(table.Provider) bool { return true })); {
	case name == "":
		l.provider.refuse("type", "is missing: set it to %s", choice)
	case guess != "":
		l.provider.refuse("type", "%s is unknown: did you mean %q?", tree.QuoteKey(name), guess)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "":
		l.provider.refuse("type", "%s is unknown: set it to %s", tree.QuoteKey(name), choice)
	default:
		// Forks of Ray add providers. Their files can still be checked and planned.
		l.checkName(l.provider.line("type"), "provider.type", name)
	}
}
