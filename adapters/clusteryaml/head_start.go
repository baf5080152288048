package clusteryaml

import (
	"regexp"
	"slices"
	"strings"
)

// tidelogRun matches one such command, up to the next. The program may have a folder, and quotes around it.
var tidelogRun = regexp.MustCompile(`\btidelog["']?\s+run\b[^;&|\n]*`)

// StartsDaemon reports whether head_start_ray_commands run tidelog: with --observe, or else without it.
func (c *Config) StartsDaemon(observe bool) bool {
	runs := tidelogRun.FindAllString(shellScript(c.origin.headStart), -1)
	return slices.ContainsFunc(runs, func(run string) bool { return strings.Contains(run, "--observe") == observe })
}
