package clusteryaml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

// Drivable returns an error if tidelog cannot run a cluster from this file.
func (c *Config) Drivable() error { return c.origin.undrivable }

func (l *loader) whyUndrivable() error {
	if l.dialect.Connect != nil {
		return nil
	}
	return fmt.Errorf("tidelog does not drive provider %q from a file: use %s", l.dialect.Name, l.dialect.Instead)
}

func (l *loader) readDialect() {
	name := l.provider.text("type")
	dialect, known := table.Find(name)
	if dialect.ListedHosts && l.provider.has("coordinator_address") {
		dialect.Connect, dialect.Python = table.Drivers.Python, true
	}
	l.dialect, l.config.Dialect, l.config.Policy.Provider = dialect, dialect, name
	if known {
		return
	}
	choice := english.WordSeries(table.Names(func(d table.Provider) bool { return d.Connect != nil && !d.Rare }), "or")
	// In a name of three letters, two that are swapped are too many slips for Suggest.
	swapped := table.Names(func(d table.Provider) bool {
		return slices.Equal(slices.Sorted(slices.Values([]byte(d.Name))), slices.Sorted(slices.Values([]byte(name))))
	})
	similar := Suggest(name, table.Names(func(table.Provider) bool { return true }))
	switch guess := cmp.Or(append(swapped, similar)...); {
	case name == "":
		l.provider.refuse("type", "is missing: set it to %s", choice)
	case name == pythonKey:
		l.provider.refuse("type", "%q is unknown: keep the type that Ray knows, such as gcp, azure or external", name)
	case guess != "":
		l.provider.refuse("type", "%s is unknown: did you mean %q?", tree.QuoteKey(name), guess)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "":
		l.provider.refuse("type", "%s is unknown: set it to %s", tree.QuoteKey(name), choice)
	default:
		l.checkName(l.provider.line("type"), "provider.type", name)
		l.provider.warn("type", "%q is not one of Ray's own, so it runs only on a fork of Ray that has it", name)
	}
}
