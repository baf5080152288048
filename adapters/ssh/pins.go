package ssh

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// pinGrace is how long an unlisted instance keeps its pin, since listings lag.
const pinGrace = time.Hour

// pins keeps one known_hosts file per tenure, named "<instance>,<node>-<launch>". A node's id alone
// would repeat in a new log.
type pins struct{ dir string }

func pinPrefix(instanceID string) string { return url.QueryEscape(instanceID) + "," }

// begin returns the path of a tenure's pin, which may not exist yet, and drops those of earlier tenures.
func (p pins) begin(instance events.Instance, node events.NodeID) string {
	pin := filepath.Join(p.dir, fmt.Sprintf("%s%d-%s", pinPrefix(instance.ID), node, instance.Launch))
	for _, other := range p.of(instance.ID) {
		if other != pin {
			_ = os.Remove(other)
		}
	}
	return pin
}

// current returns the path of the instance's pin, or "" if it has none.
func (p pins) current(instanceID string) string {
	return append(p.of(instanceID), "")[0]
}

func (p pins) forget(instanceID string) {
	for _, pin := range p.of(instanceID) {
		_ = os.Remove(pin)
	}
}

func (p pins) of(instanceID string) []string {
	var found []string
	entries, _ := os.ReadDir(p.dir)
	prefix := pinPrefix(instanceID)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			found = append(found, filepath.Join(p.dir, entry.Name()))
		}
	}
	return found
}

// prune removes the pins of instances that have ended. A file's time is when its instance was last seen alive.
func (p pins) prune(listed []events.Instance, now time.Time) {
	alive := map[string]bool{}
	for _, instance := range listed {
		if instance.State != events.InstanceGone {
			alive[pinPrefix(instance.ID)] = true
		}
	}
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		pin := filepath.Join(p.dir, entry.Name())
		if instance, _, _ := strings.Cut(entry.Name(), ","); alive[instance+","] {
			_ = os.Chtimes(pin, now, now)
		} else if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > pinGrace {
			_ = os.Remove(pin)
		}
	}
}
