package clusteryaml

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/headstart"
)

// StartsDaemon reports whether head_start_ray_commands run tidelog: with --observe, or else without it.
func (c *Config) StartsDaemon(observe bool) bool {
	return slices.ContainsFunc(c.daemons(), func(daemon headstart.Daemon) bool { return daemon.Observes == observe })
}

// daemons returns each `tidelog run` of head_start_ray_commands.
func (c *Config) daemons() (daemons []headstart.Daemon) {
	for _, command := range c.origin.headStart {
		if strings.Contains(command, "tidelog") {
			daemons = append(daemons, headstart.Daemons(command)...)
		}
	}
	return daemons
}

// warnOfDaemon looks for a `tidelog run` that no longer fits the `ray start` beside it.
func (l *loader) warnOfDaemon() {
	const key = "head_start_ray_commands"
	isInstalled := strings.Contains(strings.Join(l.top.texts("head_setup_commands"), "\n"), "~/.tidelog")
	daemons := l.config.daemons()
	if !isInstalled && len(daemons) == 0 {
		return
	}
	var rays []headstart.Ray
	for _, command := range l.config.origin.headStart {
		found, _ := headstart.Rays(command) // a command that does not parse starts nothing
		rays = append(rays, found...)
	}
	if len(rays) == 0 {
		return
	}
	ray := rays[len(rays)-1]
	if isInstalled && !l.config.StartsDaemon(false) && ray.IsUnmonitored() {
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
