package sim_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/replay/sim"
)

var failures = flag.String("failures", filepath.Join("..", "..", "soak-failures"), "the folder for the logs of failed seeds")

// keep writes a failed run's log where every query can read it.
func keep(t *testing.T, name string, log *sim.Log) string {
	t.Helper()
	path, _ := filepath.Abs(filepath.Join(*failures, name+".tlog"))
	var file bytes.Buffer
	if err := archive.Write(t.Context(), &file, archive.WriteOptions{Source: log}); err != nil {
		t.Error(err)
	}
	if err := os.MkdirAll(*failures, 0o755); err != nil {
		t.Error(err)
	}
	if err := os.WriteFile(path, file.Bytes(), 0o644); err != nil {
		t.Error(err)
	}
	return path
}
