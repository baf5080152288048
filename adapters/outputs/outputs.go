// Package outputs keeps what updaters print. It may hold secrets, so it lives beside the log and not in it.
package outputs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	folder = "output"
	// Only the last keptBytes of a node's latest updater are kept, and only for the newest keptNodes.
	keptBytes = 64 << 10
	keptNodes = 2000
	// saveDelay is how far a file may lag behind its updater.
	saveDelay = 250 * time.Millisecond
)

// Name is what an export calls a node's output.
func Name(node events.NodeID) string { return fmt.Sprintf("%s/%d.log", folder, node) }

// Read returns a node's output, or nil.
func Read(dataDir string, node events.NodeID) []byte {
	data, _ := os.ReadFile(filepath.Join(dataDir, Name(node)))
	return data
}

// list returns the nodes that have output, oldest first.
func list(dataDir string) []events.NodeID {
	entries, _ := os.ReadDir(filepath.Join(dataDir, folder))
	var nodes []events.NodeID
	for _, entry := range entries {
		if id, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), ".log"), 10, 32); err == nil {
			nodes = append(nodes, events.NodeID(id))
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Create replaces a node's output, of which only what redact leaves reaches the disk.
// Writing to it never fails, as a full disk must not fail a set-up.
func Create(dataDir string, node events.NodeID, redact func(string) string) io.WriteCloser {
	_ = os.MkdirAll(filepath.Join(dataDir, folder), 0o700)
	nodes := list(dataDir)
	for _, old := range nodes[:max(0, len(nodes)-keptNodes)] {
		_ = os.Remove(filepath.Join(dataDir, Name(old)))
	}
	path := filepath.Join(dataDir, Name(node))
	_ = os.Remove(path)
	return &tail{path: path, redact: redact}
}

// tail mirrors the end of a stream in a file. It is redacted whole, as a secret may come in several writes.
type tail struct {
	path   string
	redact func(string) string

	mutex sync.Mutex
	kept  []byte
	// due is nil while the file is up to date.
	due *time.Timer
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.kept = append(t.kept, data...)
	// More is buffered than the file holds, so that a secret that straddles the file's start is still redacted.
	if len(t.kept) > 3*keptBytes {
		t.kept = slices.Clone(t.kept[len(t.kept)-2*keptBytes:])
	}
	if t.due == nil {
		t.due = time.AfterFunc(saveDelay, func() { _ = t.Close() })
	}
	return len(data), nil
}

// Close brings the file up to date.
func (t *tail) Close() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.due == nil {
		return nil
	}
	t.due.Stop()
	t.due = nil
	text := t.redact(string(t.kept))
	return os.WriteFile(t.path, []byte(text[max(0, len(text)-keptBytes):]), 0o600)
}
