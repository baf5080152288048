package python

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheInterpreterIsTheOneThatRunsRay(t *testing.T) {
	for script, want := range map[string]string{
		"#!/opt/conda/bin/python3.11\nimport ray":                   "/opt/conda/bin/python3.11",
		"#! /usr/bin/python3 -s\r\n":                                "/usr/bin/python3",
		"#!/usr/bin/env python\n":                                   "python",
		"#!/bin/sh\n'''exec' \"/a b/bin/python\" \"$0\" \"$@\"\n":   "DIR/python3",
		"#!/usr/bin/env bash\nexec pyenv exec python -m ray \"$@\"": "DIR/python3",
		"\x7fELF python":                                            "DIR/python3",
	} {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		for _, name := range []string{"ray", "python3"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("PATH", dir)
		expect(t, "the interpreter of "+script, raysInterpreter(), strings.Replace(want, "DIR", dir, 1))
	}
}
