package clusteryaml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

// Dialect says how one provider's files are read. The table of providers has one for each provider.type.
type Dialect struct {
	Name string
	// Undriven says that the daemon cannot run from such a file. Instead, if set, is what to use then.
	Undriven bool
	Instead  string

	// These are the defaults of top-level keys. NodeTypes is the YAML of available_node_types.
	MaxWorkers                   int
	SSHUser, HeadType, NodeTypes string
	WorkerStart                  []string

	// Standalone providers set no node up, and need no type for the head.
	Standalone bool
	// ReadOnly says that something else sizes the cluster.
	ReadOnly bool
	// Processes says that workers are processes on the daemon's own machine.
	Processes bool
	// ListedHosts says that workers are the machines in worker_ips, which are all of one type.
	ListedHosts bool
	// Pods says that a node_config is a pod.
	Pods bool
	// EC2 says that a node_config is a request to EC2, which knows the resources and can stop an instance.
	EC2 bool
}

// DefaultMaxWorkers is Ray's limit for a file that sets none.
const DefaultMaxWorkers = 2

// DefaultHeadType is the name that most of Ray's providers give the head's type.
const DefaultHeadType = "ray.head.default"

const stopRay, joinHead = "ray stop", "ray start --address=$RAY_HEAD_IP:6379"

// The default start commands of a worker, on a listed host and in a cloud.
var (
	HostStart  = []string{stopRay, joinHead}
	CloudStart = []string{stopRay, "ulimit -n 65536; " + joinHead + " --object-manager-port=8076"}
)

func (o Options) dialect(name string) (Dialect, bool) {
	at := slices.IndexFunc(o.Dialects, func(d Dialect) bool { return d.Name == name })
	if at < 0 {
		return Dialect{Name: name, Undriven: true, MaxWorkers: DefaultMaxWorkers}, false
	}
	return o.Dialects[at], true
}

func (o Options) dialectNames(wanted func(Dialect) bool) []string {
	var names []string
	for _, dialect := range o.Dialects {
		if wanted(dialect) {
			names = append(names, dialect.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Drivable returns an error if tidelog cannot run a cluster from this file.
func (c *Config) Drivable() error { return c.origin.undrivable }

func (l *loader) whyUndrivable() error {
	switch d := l.dialect; {
	case d.ListedHosts && l.config.Provider.CoordinatorAddress != "":
		return fmt.Errorf("tidelog cannot drive provider %q through a coordinator: "+
			"list the hosts in head_ip and worker_ips", d.Name)
	case !d.Undriven:
		return nil
	case d.Instead != "":
		return fmt.Errorf("tidelog does not drive provider %q from a file: use %s", d.Name, d.Instead)
	}
	driven := l.options.dialectNames(func(d Dialect) bool { return !d.Undriven && !d.ReadOnly })
	return fmt.Errorf("tidelog cannot drive provider %q: it runs %s, "+
		"and `tidelog run --observe` explains a cluster that something else sizes",
		l.dialect.Name, english.WordSeries(driven, "and"))
}

func (l *loader) readDialect() {
	name := l.provider.text("type")
	dialect, known := l.options.dialect(name)
	l.dialect, l.config.Dialect, l.config.Policy.Provider = dialect, dialect, name
	if known {
		return
	}
	choice := english.WordSeries(l.options.dialectNames(func(d Dialect) bool { return !d.Undriven }), "or")
	switch guess := Suggest(name, l.options.dialectNames(func(Dialect) bool { return true })); {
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
