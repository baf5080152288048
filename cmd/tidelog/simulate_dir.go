package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidelog/tidelog/adapters/locate"
)

// prepareDir returns an empty place for the log, and a function that gives the flags with which a query
// finds it. Only a scenario's own default place is ever cleared.
func prepareDir(dir, scenario string) (string, func() string, error) {
	if dir != "" {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			return "", nil, fmt.Errorf("%s is not empty: name a new directory", dir)
		}
		return dir, func() string { return " --from " + dir }, nil
	}
	dir, err := locate.SimulationDir(scenario)
	if err != nil {
		return "", nil, err
	}
	return dir, func() string {
		if found, _ := locate.Dir(""); found == dir {
			return ""
		}
		if found, _ := locate.Dir(scenario); found == dir && !strings.ContainsAny(scenario, " '\"$") {
			return " --cluster " + scenario
		}
		return " --from " + dir
	}, os.RemoveAll(dir)
}

// fillWhole calls write with a hidden folder inside an empty directory, and then moves the files up. So a run that
// fails, is interrupted or is killed leaves nothing that a query would take for a log.
func fillWhole(dir string, write func(draft string) error) (err error) {
	_, statErr := os.Stat(dir)
	draft := filepath.Join(dir, ".unfinished")
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return fmt.Errorf("making the data directory: %w", err)
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(draft))
		if err != nil && errors.Is(statErr, fs.ErrNotExist) {
			_ = os.Remove(dir) // it stays if anything else has come to be in it
		}
	}()
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	if err := write(draft); err != nil {
		return err
	}
	entries, err := os.ReadDir(draft)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = os.Rename(filepath.Join(draft, entries[i].Name()), filepath.Join(dir, entries[i].Name()))
	}
	return err
}
