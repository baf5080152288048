package python

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/commands/dispatch"
)

// The timeouts of calls are multiples of a listing's, except that a creation gets its type's start timeout.
const (
	defaultPatience = time.Minute
	// buildPatiences allows for the import of a cloud's SDK on a small head.
	buildPatiences  = 2
	changePatiences = 10
)

// Options configure a Provider.
type Options struct {
	// Config returns the current good config, and ConfigPath is its file.
	Config     func() *clusteryaml.Config
	ConfigPath string
	// DataDir is the daemon's data directory. The provider's files live in its folder "python".
	DataDir string
	// Warn, if set, takes a line for the daemon's output. It has been redacted.
	Warn func(message string)
	// Revised, if set, is called when Complete would give another policy. It must not block.
	Revised func()
	// Patience is how long a listing may take before the child counts as hung. It defaults to a minute.
	Patience time.Duration
}

// Provider is a [dispatch.Provider]. Only one may use a data directory at a time.
type Provider struct {
	// ctx outlasts the calls of the ports, as a call to the child cannot be taken back.
	ctx     context.Context
	options Options
	started time.Time
	open    func() (*session, error)
	// listed is called after each listing.
	listed func()

	mutex  sync.Mutex
	ledger *ledger
	// latest is the last good listing, and listing the one under way.
	latest, listing *listing
	// restarting has the stopped nodes that a launch has taken, and unstartable those that did not start.
	restarting, unstartable map[string]bool
	// unannounced are the types whose slices have more hosts than the policy says.
	unannounced []string
	// reported says that List has returned every node that the ledger has.
	reported   bool
	tagWrites  map[string]*tagWrite
	lastUpdate int
}

var (
	_ dispatch.Provider = (*Provider)(nil)
	_ dispatch.Sweeper  = (*Provider)(nil)
)

// New returns a provider, whose child starts with the first call and ends with ctx.
func New(ctx context.Context, options Options) (*Provider, error) {
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	if options.Revised == nil {
		options.Revised = func() {}
	}
	warn := options.Warn
	options.Warn = func(message string) {
		if warn != nil {
			warn(clusteryaml.Redact(message, options.Config()))
		}
	}
	dir, err := filepath.Abs(filepath.Join(options.DataDir, "python"))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	var b *bridge
	if err == nil {
		b, err = newBridge(ctx, options, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the provider's folder: %w", err)
	}
	p := newProvider(ctx, options, dir, b.open)
	p.listed = b.trimOutput
	return p, nil
}

func newProvider(ctx context.Context, options Options, dir string, open func() (*session, error)) *Provider {
	return &Provider{
		ctx: ctx, options: options, started: time.Now(), open: open, listed: func() {},
		ledger:     readLedger(filepath.Join(dir, "ledger.json"), options.Warn),
		restarting: map[string]bool{}, unstartable: map[string]bool{}, tagWrites: map[string]*tagWrite{},
	}
}

// changeLimit is the limit of any call but a listing or a creation.
func (p *Provider) changeLimit() time.Duration { return changePatiences * p.options.Patience }
