package clusteryaml

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/headstart"
)

// tidelogRun matches one such command, up to the next. The program may have a folder, and quotes around it.
var tidelogRun = regexp.MustCompile(`\btidelog["']?\s+run\b[^;&|\n]*`)

// StartsDaemon reports whether head_start_ray_commands run tidelog: with --observe, or else without it.
func (c *Config) StartsDaemon(observe bool) bool {
	runs := tidelogRun.FindAllString(shellScript(c.origin.headStart), -1)
	return slices.ContainsFunc(runs, func(run string) bool { return strings.Contains(run, "--observe") == observe })
}

// warnOfDaemon looks for a `tidelog run` that no longer fits the `ray start` beside it.
func (l *loader) warnOfDaemon() {
	const key = "head_start_ray_commands"
	isInstalled := strings.Contains(strings.Join(l.top.texts("head_setup_commands"), "\n"), "~/.tidelog")
	isStarted := l.config.StartsDaemon(false)
	if !isInstalled && !isStarted && !l.config.StartsDaemon(true) {
		return
	}
	var (
		rays    []headstart.Ray
		daemons []headstart.Daemon
	)
	for _, command := range l.config.origin.headStart {
		found, _ := headstart.Rays(command) // a command that does not parse starts nothing
		rays, daemons = append(rays, found...), append(daemons, headstart.Daemons(command)...)
	}
	if len(rays) == 0 {
		return
	}
	ray := rays[len(rays)-1]
	if isInstalled && !isStarted && ray.IsUnmonitored() {
		l.top.warn(key, "has --no-monitor and no `tidelog run` that scales, so nothing will: "+
			"run `tidelog init --write` on this file, or `tidelog init --undo --write`")
	}
	for _, daemon := range daemons {
		_, port := daemon.Address()
		raysPort := cmp.Or(ray.Port(), headstart.DefaultPort)
		// A variable may have the same value, and a container may publish another port.
		if daemon.Misses(ray) && !strings.ContainsAny(port+raysPort, "$`") && !headstart.IsRemote(ray.Wrapper()) {
			l.top.warn(key, "starts Ray on port %s, and tidelog looks for it on port %s: "+
				"run `tidelog init` on this file again, or correct --ray-address", raysPort, port)
		}
	}
}
