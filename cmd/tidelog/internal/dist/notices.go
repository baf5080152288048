package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesName = "THIRD_PARTY_NOTICES"

var legalFile = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)`)

// notices joins the licences of Go and of the modules in the binary, which must go with every copy of it.
func (p platform) notices() ([]byte, error) {
	const format = `{{if .Standard}}Go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	list := exec.Command("go", "list", "-deps", "-f", format, "./cmd/tidelog")
	list.Env, list.Stderr = append(os.Environ(), p.environment()...), os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var text []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(output)))) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !legalFile.MatchString(entry.Name()) {
				continue
			}
			terms, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, entry.Name(), terms)
		}
	}
	return text, nil
}
