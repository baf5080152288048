package ssh

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tidelog/tidelog/events"
)

// pinGrace is how long an unlisted instance keeps its pin, since listings lag.
const pinGrace = time.Hour

// pins keeps known_hosts files. A cloud instance has one per tenure, named "<instance>,<node>-<launch>", as a node's
// id alone would repeat in a new log. A listed host has one for good, under any name that begins with "<host>,".
type pins struct {
	dir string

	mu sync.Mutex
	// tenures has the paths of the cloud instances' pins, by their prefix. It is nil until the folder has been read.
	tenures map[string][]string
}

func pinPrefix(instanceID string) string { return url.QueryEscape(instanceID) + "," }

// begin returns the path of a tenure's pin, which may not exist yet, and drops those of earlier tenures.
func (p *pins) begin(instance events.Instance, node events.NodeID) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tenures == nil {
		p.tenures = p.read()
	}
	prefix := pinPrefix(instance.ID)
	pin := filepath.Join(p.dir, fmt.Sprintf("%s%d-%s", prefix, node, instance.Launch))
	for _, other := range p.tenures[prefix] {
		if other != pin {
			_ = os.Remove(other)
		}
	}
	p.tenures[prefix] = []string{pin}
	return pin
}

// ofHost returns the path of a listed host's pin, which may not exist yet.
func (p *pins) ofHost(host string) string {
	if found := p.read()[pinPrefix(host)]; len(found) > 0 {
		return found[0]
	}
	return filepath.Join(p.dir, pinPrefix(host)+"listed")
}

// read returns the paths of all pins, by their prefix.
func (p *pins) read() map[string][]string {
	found := map[string][]string{}
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		if instance, _, named := strings.Cut(entry.Name(), ","); named {
			found[instance+","] = append(found[instance+","], filepath.Join(p.dir, entry.Name()))
		}
	}
	return found
}

// prune removes the pins of instances that have ended. A file's time is when its instance was last seen alive.
func (p *pins) prune(listed []events.Instance, now time.Time) {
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
	p.mu.Lock()
	defer p.mu.Unlock()
	// The next tenure reads the folder again, so that the instances that have ended are forgotten.
	p.tenures = nil
}
