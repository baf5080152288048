// Package memory keeps the daemon small, and tidelog within the limit of a container that the kernel would end as a
// whole, as it does under Kubernetes with cgroup v2. There a query that takes too much ends the daemon and its
// supervisor too.
package memory

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// Go collects more often from collectPercent of its room on. The rest is for what it does not count.
	collectPercent = 75
	// From fullPercent of the limit on, a query that has more than smallPercent of it gives up.
	fullPercent  = 85
	smallPercent = 5
	// A query fills the last part of a container in no less than several of these.
	interval = 20 * time.Millisecond
)

// Container is a cgroup that has a limit, and whose processes are killed together.
type Container struct {
	cgroup fs.FS
	limit  uint64
}

// Find returns the container whose cgroup has these files, or nil if it is no such container.
func Find(cgroup fs.FS) *Container {
	limit := number(cgroup, "memory.max")
	if limit == 0 || number(cgroup, "memory.oom.group") == 0 {
		return nil
	}
	return &Container{cgroup: cgroup, limit: limit}
}

// number gives 0 for a missing file, and for "max".
func number(cgroup fs.FS, name string) uint64 {
	text, _ := fs.ReadFile(cgroup, name)
	value, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return value
}

// used leaves out cached files, which the kernel drops before it kills.
func (c *Container) used() (bytes uint64) {
	text, _ := fs.ReadFile(c.cgroup, "memory.stat")
	for line := range strings.Lines(string(text)) {
		name, figure, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "anon" || name == "shmem" {
			value, _ := strconv.ParseUint(figure, 10, 64)
			bytes += value
		}
	}
	return bytes
}

// Claim has the garbage collector keep to the whole container. It is for the daemon.
func (c *Container) Claim() { collectWithin(c.limit) }

// Share has the garbage collector keep to what the other processes leave. It returns an error as soon as this
// process has to end for their sake, and nil when ctx ends.
func (c *Container) Share(ctx context.Context) error {
	small := c.limit * smallPercent / 100
	collectWithin(max(c.limit-min(c.used(), c.limit), 2*small))
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for c.used() < c.limit*fullPercent/100 || own() < small {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
	return fmt.Errorf("this container's %s are nearly used up, and running out would end all of its processes: "+
		"ask about a shorter time, ask a copy of the log elsewhere, or raise the container's memory limit",
		humanize.IBytes(c.limit))
}

func collectWithin(room uint64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(room * collectPercent / 100))
	}
}

// own is the memory that this process has from the kernel.
func own() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
