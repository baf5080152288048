package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/logstore"
)

func TestOnlyAFinishedSimulationLeavesALog(t *testing.T) {
	for _, ending := range []error{nil, context.Canceled} {
		for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "new")} {
			_, absent := os.Stat(dir)
			err := fillWhole(dir, func(draft string) error {
				err := os.WriteFile(filepath.Join(draft, "head"), nil, 0o600)
				if logstore.IsDataDir(dir) {
					t.Error("a run that is killed now passes for a log")
				}
				return errors.Join(err, ending)
			})
			entries, gone := os.ReadDir(dir)
			switch {
			case !errors.Is(err, ending):
				t.Errorf("got %v, want %v", err, ending)
			case ending == nil && (len(entries) != 1 || !logstore.IsDataDir(dir)):
				t.Errorf("a finished run left %v", entries)
			case ending != nil && (len(entries) > 0 || (gone == nil) != (absent == nil)):
				t.Errorf("an interrupted run left %v (%v), where there was %v", entries, gone, absent)
			}
		}
	}
}
