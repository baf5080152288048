package setup_test

import (
	"github.com/tidelog/tidelog/adapters/internal/setup"
	"github.com/tidelog/tidelog/adapters/providers"
)

// The table imports this package, so only a test outside it can fetch the table for those inside.
func init() { setup.UseDialects(providers.Dialects()) }
