// Package control is how commands talk to a running daemon: HTTP over a socket in its data directory,
// which only the directory's owner can reach.
package control

import (
	"os"
	"path/filepath"

	"github.com/tidelog/tidelog/events"
)

const socketName = "control.sock"

// Health is what a daemon reports about itself.
type Health struct {
	PID int `json:"pid"`
	// Ready says that it has logged its start. Standby says that it waits for another daemon's lease.
	Ready   bool `json:"ready"`
	Standby bool `json:"standby,omitempty"`
	// Metrics is the address of its Prometheus metrics, or "".
	Metrics string `json:"metrics,omitempty"`
	// Hung says that its loop or its disk hangs, so that it cannot end by itself.
	Hung bool `json:"hung,omitempty"`
	// Problems are those that cannot be in the log, because they are about it.
	Problems []string `json:"problems,omitempty"`
	// Damage repeats the problem that stored records are lost or damaged, if a thorough look has found that.
	Damage string `json:"damage,omitempty"`
}

type bounds struct {
	First, Last events.Seq
}

// readFailure ends a stream of records. It follows a frame of length zero.
type readFailure struct {
	Missing *events.MissingError
	Damaged bool
	Message string
}

// withSocketPath calls use with a path to the socket that is short enough for the kernel, through a
// temporary link if need be.
func withSocketPath(dataDir string, use func(path string) error) error {
	const longest = 100
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return err
	}
	if path := filepath.Join(dataDir, socketName); len(path) <= longest {
		return use(path)
	}
	short, err := os.MkdirTemp("/tmp", "tidelog")
	if err != nil {
		return err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(dataDir, filepath.Join(short, "d")); err != nil {
		return err
	}
	return use(filepath.Join(short, "d", socketName))
}
