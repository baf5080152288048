// Package locate finds the cluster that a command means, and opens its history.
package locate

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/adapters/logstore"
)

// simulations is the folder of simulated logs. No cluster's folder starts with a dot.
const simulations = ".simulations"

// ErrNoCluster means that this machine has no log.
var ErrNoCluster = errors.New("there is no cluster on this machine: start one with `tidelog run`, " +
	"try `tidelog simulate stuck-nodes`, or name a log with --from")

func root() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "tidelog"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("neither HOME nor XDG_STATE_HOME is set: set one, or name the data directory")
	}
	return filepath.Join(home, ".local", "state", "tidelog"), nil
}

// folder turns any name into one ordinary file name.
func folder(name string) string {
	escaped := url.PathEscape(name)
	if rest, dotted := strings.CutPrefix(escaped, "."); dotted {
		return "%2E" + rest
	}
	return escaped
}

// DataDir returns a cluster's default data directory.
func DataDir(cluster string) (string, error) {
	top, err := root()
	return filepath.Join(top, folder(cluster)), err
}

// SimulationDir returns where a scenario's log goes by default.
func SimulationDir(scenario string) (string, error) {
	top, err := root()
	return filepath.Join(top, simulations, folder(scenario)), err
}

// Dir returns the data directory of the named cluster or simulation. With no name it is the only
// cluster's, or the only one's whose daemon runs or, if there is no cluster, the latest simulation's.
func Dir(cluster string) (string, error) {
	top, err := root()
	if err != nil {
		return "", err
	}
	clusters, simulated := dataDirsIn(top), dataDirsIn(filepath.Join(top, simulations))
	all := slices.Concat(clusters, simulated)
	switch {
	case len(all) == 0:
		return "", ErrNoCluster
	case cluster != "":
		named := func(dir string) bool { return filepath.Base(dir) == folder(cluster) }
		if at := slices.IndexFunc(all, named); at >= 0 {
			return all[at], nil
		}
		return "", fmt.Errorf("there is no cluster %q on this machine, only %s", cluster, names(all))
	case len(clusters) == 1:
		return clusters[0], nil
	case len(clusters) == 0:
		return slices.MaxFunc(simulated, func(a, b string) int { return modified(a).Compare(modified(b)) }), nil
	}
	several := fmt.Errorf("there are several clusters on this machine; pick one with --cluster: %s", names(clusters))
	switch running := slices.DeleteFunc(clusters, func(dir string) bool { return !inUse(dir) }); len(running) {
	case 0:
		return "", fmt.Errorf("%w, and %w", control.ErrNoDaemon, several)
	case 1:
		return running[0], nil
	}
	return "", several
}

func inUse(dir string) bool {
	_, locked := logstore.Holder(dir)
	return locked || detach.Supervised(dir)
}

// Others names the logs on this machine besides the one in dir, or is "".
func Others(dir string) string {
	top, _ := root()
	all := slices.Concat(dataDirsIn(top), dataDirsIn(filepath.Join(top, simulations)))
	return names(slices.DeleteFunc(all, func(other string) bool { return other == dir }))
}

func dataDirsIn(parent string) []string {
	entries, _ := os.ReadDir(parent)
	var dirs []string
	for _, entry := range entries {
		if dir := filepath.Join(parent, entry.Name()); logstore.IsDataDir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func modified(dir string) time.Time {
	info, err := os.Stat(dir)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func names(dirs []string) string {
	list := make([]string, len(dirs))
	for i, dir := range dirs {
		list[i], _ = url.PathUnescape(filepath.Base(dir))
	}
	return strings.Join(list, ", ")
}

// CacheDir returns the place for projections' caches, which is outside every data directory, or "".
func CacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "tidelog")
}
