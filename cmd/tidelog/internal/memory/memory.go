// Package memory keeps the daemon small, and keeps queries within their container's memory limit. Under Kubernetes with
// cgroup v2 the kernel kills all of a container's processes together, so a query that took too much would end the
// daemon and its supervisor too.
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
	// collectPercent of the available memory is Go's soft limit. The rest is for memory that Go does not count.
	collectPercent = 75
	// Once the container uses fullPercent of its limit, a query that uses over smallPercent of the limit is stopped.
	fullPercent  = 85
	smallPercent = 5
	// interval is how often use is checked. A query needs several intervals to fill the rest of a container.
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

// Claim sets Go's memory limit from that of the whole container. It is for the daemon.
func (c *Container) Claim() { collectWithin(c.limit) }

// Share sets Go's memory limit from what the other processes leave free. It returns an error as soon as this process
// must end to protect them, and nil when ctx ends.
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
