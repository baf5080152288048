package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tidelog/tidelog/adapters/switchover"
	"github.com/tidelog/tidelog/projections"
)

type initResult struct {
	File    string          `json:"file"`
	Mode    switchover.Mode `json:"mode"`
	Changed bool            `json:"changed"`
	Written bool            `json:"written"`
	switchover.Result
	Content string `json:"content"`
	Diff    string `json:"diff"`
}

func (r initResult) advice() string {
	lines := []string{r.outcome()}
	for _, note := range r.Notes {
		lines = append(lines, "note: "+note)
	}
	lines = append(lines, stepLines("Next:", r.Steps)...)
	lines = append(lines, stepLines("Or, in place of those steps, on a running cluster and without ending its jobs:",
		r.WithoutRestart)...)
	for i, line := range lines {
		lines[i] = projections.Safe(line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func stepLines(heading string, steps []switchover.Step) []string {
	if len(steps) == 0 {
		return nil
	}
	lines := []string{"", heading}
	for i, step := range steps {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, step.Text))
		for _, command := range step.Commands {
			lines = append(lines, "     "+command)
		}
	}
	return lines
}

func (r initResult) outcome() string {
	state := map[switchover.Mode]string{
		switchover.Off:     "has no tidelog",
		switchover.Observe: "has tidelog watch Ray's autoscaler",
		switchover.Scale:   "has tidelog in place of Ray's autoscaler",
	}
	switch {
	case r.Written:
		return fmt.Sprintf("%s now %s.", r.File, state[r.Mode])
	case r.Changed:
		return fmt.Sprintf("%s has not been changed: add --write before the next steps.", r.File)
	}
	return fmt.Sprintf("Nothing to change: %s %s.", r.File, state[r.Mode])
}

// unifiedDiff names the file as `git apply` and `patch -p1` expect it in the current directory. Neither follows a link.
func unifiedDiff(path string, before, after []byte) string {
	name := realPath(path)
	if relative, err := filepath.Rel(realPath("."), name); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	name = strings.TrimPrefix(name, "/")
	if strings.Contains(name, " ") {
		name += "\t"
	}
	// The library's first line is the command that would have made the diff.
	_, text, _ := strings.Cut(string(diff.Diff("a/"+name, before, "b/"+name, after)), "\n")
	return text
}

func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	return absolute
}
