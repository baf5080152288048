package clusteryaml

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/events"
)

// Options say where a file is read.
type Options struct {
	// Getenv looks up HOME and Ray's AUTOSCALER_* variables. Nil means os.Getenv.
	Getenv func(name string) string
	// Offline reads nothing but the file itself, so key files and mounts need not exist.
	Offline bool
	// Observe says that Ray's own autoscaler is meant to stay on.
	Observe bool
	// Strict also refuses the mistakes that need not stop a daemon, but with which no worker can be launched.
	Strict bool
	// Defaults, if set, takes the place of the policy that Ray's variables give.
	Defaults *events.Policy
}

// Load reads a cluster file. Its errors have the form "cluster.yaml:31: what is wrong".
func Load(path string, options Options) (*Config, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse is [Load] for a file that has been read. The name is for errors and warnings.
func Parse(name string, data []byte, options Options) (*Config, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	documents, err := tree.Read(data)
	if err != nil {
		return nil, locate(name, err)
	}
	l := &loader{name: name, options: options, config: &Config{origin: origin{data: slices.Clone(data)}}}
	for _, step := range []func(){
		func() { l.readDocument(documents) },
		l.readEnvironment,
		l.readProvider,
		l.readLimits,
		l.readWorkerSetup,
		l.readNodeTypes,
		l.readSettings,
		l.computeHashes,
		l.warnOfSurprises,
	} {
		step()
		if l.err != nil {
			return nil, locate(name, l.err)
		}
	}
	slices.SortStableFunc(l.config.Warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	l.config.prepareRedaction()
	return l.config, nil
}

// A loader builds one Config. It keeps the first error, so that a step can read on without checking each value.
type loader struct {
	name    string
	options Options
	config  *Config
	err     error

	top, provider section
	dialect       table.Provider
	// worker is the recipe of a node type that overrides nothing, and sharedSetup is setup_commands.
	worker      NodeRecipe
	sharedSetup []string
	// types is in the order of the policy's types.
	types []declaredType
}

func (l *loader) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) failAt(line int, format string, args ...any) {
	l.fail(&tree.Error{Line: line, Message: fmt.Sprintf(format, args...)})
}

// maxWarnings keeps a generated file from flooding the terminal.
const maxWarnings = 200

func (l *loader) warnAt(line int, format string, args ...any) {
	if len(l.config.Warnings) < maxWarnings {
		warning := Warning{File: l.name, Line: line, Message: fmt.Sprintf(format, args...)}
		l.config.Warnings = append(l.config.Warnings, warning)
	}
}

func (l *loader) readDocument(documents []tree.Document) {
	if len(documents) == 0 {
		l.failAt(0, "the file is empty: a cluster file needs at least provider.type")
		return
	}
	l.refuseManifest(documents)
	root := documents[0].Root
	switch {
	case len(documents) > 1:
		l.failAt(documents[1].Root.Line,
			"a second document begins here: a cluster file has one, so remove this one or the --- above")
	case root.Kind != tree.Map:
		l.failAt(root.Line, "the file holds %s, where a cluster file has keys such as cluster_name and provider",
			root.Kind)
	}
	l.warnOfRepeats(documents[0])
	l.top = section{loader: l, node: root}
	l.top.allowLater(topKeys)
}

func (l *loader) warnOfRepeats(document tree.Document) {
	for _, field := range document.Overridden {
		l.warnAt(field.Line, "%s is set again further on, and only the last value counts", tree.QuoteKey(field.Key))
	}
}

func (l *loader) expandHome(path string) string { return expandHome(path, l.options.Getenv("HOME")) }

// expandHome replaces a leading ~ by the home directory, which it looks up if none is given.
func expandHome(path, home string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if home == "" {
		var err error
		if home, err = os.UserHomeDir(); err != nil {
			return path
		}
	}
	return strings.TrimSuffix(home, "/") + path[1:]
}

// Text returns the file as it was read, secrets included.
func (c *Config) Text() []byte { return c.origin.data }

// RecipeJSON returns the recipe, secrets included, for a file that only its owner can read.
// The policy's RecipeHash is the hash of these bytes.
func (c *Config) RecipeJSON() []byte {
	data, _ := json.Marshal(c.Recipe) // the loader has made sure that the raw parts are valid
	return data
}
