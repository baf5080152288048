package providers

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/events"
)

// Offline is a cluster file or one of KubeRay's resources, read without looking at anything else.
type Offline struct {
	Policy   events.Policy
	Log      clusteryaml.LogSettings
	Warnings []clusteryaml.Warning
	// File is nil for a resource, whose pods the operator makes.
	File *clusteryaml.Config
	// Kind and Line are a resource's.
	Kind string
	Line int

	path     string
	manifest json.RawMessage
	resource kuberay.Config
}

// Configs are the clusters that one file describes. There is at least one, and only a manifest can have more.
type Configs []Offline

// ReadOffline reads either kind of file.
func ReadOffline(path string) (Configs, error) {
	data, err := clusteryaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if clusteryaml.IsManifest(data) {
		return readManifest(path, data)
	}
	options := clusteryaml.Options{Offline: true, Strict: true}
	config, err := clusteryaml.Parse(path, data, options)
	if err != nil {
		return nil, err
	}
	return Configs{{Policy: config.Policy, Log: config.Log, Warnings: config.Warnings, File: config, path: path}}, nil
}

// Named returns the one cluster of that name or, with no name, the only one.
func (c Configs) Named(name string) (Offline, error) {
	named := slices.DeleteFunc(slices.Clone(c), func(o Offline) bool { return name != "" && o.Policy.Cluster != name })
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) == 0:
		return Offline{}, fmt.Errorf("%s has no cluster %q: it describes %s, so correct --cluster",
			c[0].path, name, c.describe())
	case name != "":
		return Offline{}, fmt.Errorf("%s describes %s: give each a file of its own", c[0].path, named.describe())
	}
	return Offline{}, fmt.Errorf("%s describes %s: name one with --cluster", c[0].path, c.describe())
}

func (c Configs) describe() string {
	var names []string
	for _, each := range c {
		if each.File != nil {
			return describeCluster(&each.Policy)
		}
		names = append(names, fmt.Sprintf("%s %q (%s)", each.Kind, each.Policy.Cluster, each.Policy.Scope))
	}
	return english.WordSeries(names, "and")
}
