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

	"github.com/tidelog/tidelog/events"
)

const (
	folder = "output"
	// A node keeps the last keptBytes to twice that of its latest updater, and the newest keptNodes keep any.
	keptBytes = 32 << 10
	keptNodes = 2000
)

// Name is what an export calls a node's output.
func Name(node events.NodeID) string { return fmt.Sprintf("%s/%d.log", folder, node) }

// Read returns a node's output, or nil.
func Read(dataDir string, node events.NodeID) []byte {
	data, _ := os.ReadFile(filepath.Join(dataDir, Name(node)))
	return data
}

// Nodes lists the nodes that have output, oldest first.
func Nodes(dataDir string) []events.NodeID {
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

// Create replaces a node's output. Writing to it never fails, as a full disk must not fail a set-up.
func Create(dataDir string, node events.NodeID) io.WriteCloser {
	_ = os.MkdirAll(filepath.Join(dataDir, folder), 0o700)
	nodes := Nodes(dataDir)
	for _, old := range nodes[:max(0, len(nodes)-keptNodes)] {
		_ = os.Remove(filepath.Join(dataDir, Name(old)))
	}
	file, _ := os.OpenFile(filepath.Join(dataDir, Name(node)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	return &tail{file: file}
}

// tail mirrors the end of a stream in a file. The methods of a nil file only return errors.
type tail struct {
	mutex sync.Mutex
	file  *os.File
	kept  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	fresh := data
	if t.kept = append(t.kept, data...); len(t.kept) > 2*keptBytes {
		t.kept = slices.Clone(t.kept[len(t.kept)-keptBytes:])
		fresh = t.kept
		_ = t.file.Truncate(0)
	}
	_, _ = t.file.Write(fresh)
	return len(data), nil
}

func (t *tail) Close() error { return t.file.Close() }
