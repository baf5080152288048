package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/release"
)

func chooseVersion() (string, error) {
	given := os.Getenv("VERSION")
	if given != "" {
		version, err := release.Parse(given)
		if err != nil {
			return "", fmt.Errorf("VERSION: %w", err)
		}
		return version, nil
	}
	commit, err := askGit()
	if err != nil {
		fmt.Fprintf(os.Stderr, "The version names no commit, as git failed: %v\n", err)
	}
	return commit.Version(), nil
}

// askGit finds what `go build` records in a clone. Go records nothing in a linked worktree, or with -buildvcs=false.
func askGit() (release.Commit, error) {
	// Without this check git would describe any repository that the source was unpacked in.
	_, err := os.Stat(".git")
	if err != nil {
		return release.Commit{}, nil
	}
	head, err := git("log", "-1", "--no-show-signature", "--format=%H %cI")
	if err != nil {
		return release.Commit{}, err
	}
	hash, date, _ := strings.Cut(head, " ")
	committed, dateErr := time.Parse(time.RFC3339, date)
	tags, tagsErr := git("tag", "--points-at", "HEAD")
	changes, changesErr := git("status", "--porcelain")
	err = errors.Join(dateErr, tagsErr, changesErr)
	if err != nil {
		return release.Commit{}, err
	}
	tagged := slices.Contains(strings.Fields(tags), release.Tag())
	return release.Commit{Hash: hash, Time: committed, Tagged: tagged, Dirty: changes != ""}, nil
}

func git(args ...string) (string, error) {
	command := exec.Command("git", args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return strings.TrimSpace(string(output)), err
}
