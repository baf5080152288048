package python

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// raysInterpreter returns the Python that runs the `ray` on PATH, as a path or as a name to look up.
func raysInterpreter() string {
	const anyPython = "python3"
	ray, err := exec.LookPath("ray")
	if err != nil {
		return anyPython
	}
	if named := pythonInShebang(ray); named != "" {
		return named
	}
	// pyenv's shims are shell scripts, and so is what pip writes for a long path. Both have a Python beside them.
	if target, err := filepath.EvalSymlinks(ray); err == nil {
		ray = target
	}
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(ray), anyPython)); err == nil {
		return beside
	}
	return anyPython
}

func pythonInShebang(script string) string {
	const longestLine = 4096
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, longestLine)).ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && strings.HasPrefix(filepath.Base(word), "python") {
			return word
		}
	}
	return ""
}
