package switchover

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/headstart"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// daemon returns the `tidelog run` that gives the file its mode, or nil.
func (l *launcherFile) daemon() (at yamledit.Path, found *headstart.Daemon) {
	for _, path := range l.Children(startCommands) {
		for _, daemon := range headstart.Daemons(l.Text(path)) {
			if found == nil || found.Observes {
				at, found = path, &daemon
			}
		}
	}
	return at, found
}

// daemonCommand starts tidelog with the address, the config and the variables that Ray's autoscaler has.
func (l *launcherFile) daemonCommand() string {
	path, ray := l.lastRay()
	command := installed + " run --detach"
	if l.options.Mode == Observe {
		command = installed + " run --observe --detach"
	}
	if path == nil {
		return command + l.carryFlags()
	}
	host := ""
	if l.earlier != nil {
		host, _ = l.earlier.Address()
		l.noteWhatIsDropped(ray)
	}
	command += headstart.AddressFlag(cmp.Or(host, headstart.DefaultHost), ray) + l.carryFlags()
	return strings.TrimSpace(ray.Environment() + command + " " + ray.Config())
}

// portableFlags suit both modes. The others name a log or a port, which an observer must not share with the daemon.
var portableFlags = []string{"--max-log-size", "--json"}

// flagsNote names the journal's copy of the flags that are only for one mode.
func flagsNote(mode Mode) string { return "flags-to-" + string(mode) }

// carryFlags returns the user's flags for the new mode, and sets those aside that were only for the earlier one.
func (l *launcherFile) carryFlags() (flags string) {
	if l.earlier == nil {
		return ""
	}
	var names []string
	for _, option := range l.earlier.Extras() {
		if slices.Contains(portableFlags, option.Name) {
			flags += " " + option.Source
			continue
		}
		names = append(names, option.Name)
		l.Notes()[flagsNote(l.result.Was)] += " " + option.Source
	}
	if len(names) > 0 {
		l.note("The new `tidelog run` goes without %s, as an observer and the daemon must not share a log or a port. "+
			"Add values of its own if it needs them. The old ones return with the old mode.", strings.Join(names, ", "))
	}
	return flags + l.flagsSetAside
}

func (l *launcherFile) noteWhatIsDropped(ray headstart.Ray) {
	unlike := l.earlier.EnvironmentUnlike(ray)
	if len(unlike) > 0 {
		l.note("The new `tidelog run` has the environment of `ray start`. The old one differed in: %s.",
			strings.Join(unlike, ", "))
	}
	config := l.earlier.Config()
	if config != "" && config != ray.Config() {
		l.note("The new `tidelog run` reads the config of Ray's autoscaler. The old one read %s.", config)
	}
}

// followRay brings the daemon's port up to date with `ray start`, and says what else has come apart.
func (l *launcherFile) followRay() {
	at, daemon := l.daemon()
	path, ray := l.lastRay()
	if path == nil || headstart.IsRemote(ray.Wrapper()) {
		return
	}
	unlike := daemon.EnvironmentUnlike(ray)
	if len(unlike) > 0 {
		l.note("`ray start` and `tidelog run` differ in their environment: %s. Unless you mean that, make them alike.",
			strings.Join(unlike, ", "))
	}
	if daemon.Observes && ray.Config() != "" && ray.Config() != daemon.Config() {
		l.note("Ray's autoscaler reads %s, and the observer does not: give it to `tidelog run`.", ray.Config())
	}
	switch {
	case ray.Hidden() != "":
		l.note("%s may give Ray another port than the one that `tidelog run` has: %s.", ray.Hidden(), hiddenCure)
	case !daemon.Misses(ray):
	case strings.ContainsAny(ray.Port(), "$`") && len(unlike) > 0:
		l.Refuse(at, "Ray's port is now %s, which this command may not know: give it Ray's variables, and "+
			"--ray-address %s:%[1]s", ray.Port(), headstart.DefaultHost)
	default:
		l.checkPort(path, ray)
		substitute(l.File, at, daemon.WithPortOf(ray))
		l.portChanged = true
		l.note("`tidelog run` now has the port of `ray start`, %s.", cmp.Or(ray.Port(), headstart.DefaultPort))
	}
}
