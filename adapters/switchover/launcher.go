package switchover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/headstart"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

var (
	top            = yamledit.Path{"0"}
	startCommands  = top.To("head_start_ray_commands")
	setupCommands  = top.To("head_setup_commands")
	initialization = top.To("initialization_commands")
	fileMounts     = top.To("file_mounts")
	runOptions     = top.To("docker", "head_run_options")
	archiveSetting = top.To("provider", "tidelog", clusteryaml.ArchiveKey)
)

// A launcherFile is a file for `ray up`, Ray's cluster launcher.
type launcherFile struct {
	*rewrite
	config *clusteryaml.Config
	// source is what the head installs, or nil if that is not up to this rewrite.
	source *source
	// earlier is the daemon that the file had, or nil.
	earlier *headstart.Daemon
	// flagsSetAside are those that the daemon had when the file was last in the wanted mode.
	flagsSetAside string
	// portChanged says that Ray's port is no longer the one that the daemon had.
	portChanged bool
}

func newLauncherFile(r *rewrite, config *clusteryaml.Config) (format, error) {
	switch {
	case config.Drivable() != nil:
		r.Refuse(top.To("provider", "type"), "%v", config.Drivable())
	case config.Dialect.Standalone:
		r.Refuse(top.To("provider", "type"), "provider %q is not one of `ray up`, so there is nothing to switch: "+
			"give this file to `tidelog run`", config.Dialect.Name)
	case r.options.Image != "":
		return nil, fmt.Errorf("%s is a file for `ray up`, and --image is for KubeRay manifests: use --wheel", r.name)
	}
	return &launcherFile{rewrite: r, config: config}, r.Err()
}

func (l *launcherFile) journalKeys() []yamledit.Path {
	return []yamledit.Path{top.To("metadata", journalKey)}
}

// journalKey is where a JSON file has what others have in comments.
const journalKey = "tidelog/init"

func (l *launcherFile) mode() Mode {
	switch _, daemon := l.daemon(); {
	case daemon == nil:
		return Off
	case daemon.Observes:
		return Observe
	}
	return Scale
}

func (l *launcherFile) recall() bool {
	l.recallArchive(l.Text(archiveSetting))
	l.recallWheel()
	_, l.earlier = l.daemon()
	l.flagsSetAside = l.Notes()[flagsNote(l.options.Mode)]
	return false
}

func (l *launcherFile) turnOn() {
	byHand := l.isInstalledByHand()
	l.provideList(startCommands)
	daemon := ""
	if l.mode() == Off {
		daemon = l.daemonCommand() // while Ray's command still has the config
	}
	if l.options.Mode == Scale {
		l.stopRaysAutoscaler()
	}
	if daemon != "" {
		l.addDaemon(daemon)
	} else {
		l.followRay()
	}
	if !byHand || l.given.Wheel != "" {
		l.install()
	}
	if l.options.Archive != "" {
		l.Put(archiveSetting, l.options.Archive)
	}
	if l.options.Mode == Scale && l.result.Was != Scale {
		l.addVolume()
	}
}

func (l *launcherFile) turnOff() {
	if l.isInstalledByHand() {
		l.note("The commands that install tidelog were not written by `tidelog init`, so they stay.")
	}
	l.removeDaemons()
	// A daemon that was deleted by hand may have left Ray's autoscaler off.
	if l.result.Was == Scale || slices.ContainsFunc(l.texts(setupCommands), endsObserver.MatchString) {
		l.startRaysAutoscaler()
	}
	l.removeItems(setupCommands, isInstallCommand)
	l.removeMounts(nil)
	l.removeVolume()
	l.Undo()
}

// isInstalledByHand reports whether the file starts a tidelog that the install step does not provide.
func (l *launcherFile) isInstalledByHand() bool {
	return l.mode() != Off && !slices.ContainsFunc(l.texts(setupCommands), isInstallCommand) &&
		!strings.Contains(strings.Join(l.texts(startCommands), "\n"), installed)
}

func (l *launcherFile) texts(list yamledit.Path) (texts []string) {
	for _, path := range l.Children(list) {
		texts = append(texts, l.Text(path))
	}
	return texts
}

func (l *launcherFile) removeItems(list yamledit.Path, matches func(string) bool) {
	for _, path := range slices.Backward(l.Children(list)) {
		if matches(l.Text(path)) {
			l.Remove(path)
		}
	}
}

// provideList writes out the list that Ray takes for a key that the file leaves out, as adding to it would lose that.
func (l *launcherFile) provideList(list yamledit.Path) {
	items := []any{}
	if !l.Has(list) || slices.Equal(list, startCommands) {
		for _, command := range defaultCommands[l.config.Dialect.Name][list.Last()] {
			items = append(items, command)
		}
	}
	if l.Get(list) == nil && len(items) > 0 {
		l.note("%s was left to Ray's default, which is now written out as Ray 2.54 has it.", list.Last())
	}
	l.Provide(list, items)
}

// The log's volume is in the host's home, where making it takes no sudo. The container's user may be any.
const (
	makeLogDir = "mkdir -p -m 1777 $HOME/tidelog-logs"
	logVolume  = "--volume $HOME/tidelog-logs:" + logDir
	logHome    = "--env XDG_STATE_HOME=/var/lib"
	// logDir is where the log is in a container.
	logDir = "/var/lib/tidelog"
)

func (l *launcherFile) inContainer() bool { return l.Text(top.To("docker", "container_name")) != "" }

// hasVolume reports whether the container's options say where the log goes.
func (l *launcherFile) hasVolume() bool {
	options := strings.Join(slices.Concat(l.texts(top.To("docker", "run_options")), l.texts(runOptions)), " ")
	return strings.Contains(options, "XDG_STATE_HOME") || strings.Contains(options, logDir)
}

func (l *launcherFile) addVolume() {
	if !l.inContainer() || l.hasVolume() {
		return
	}
	l.provideList(initialization)
	l.Append(initialization, makeLogDir)
	l.Provide(runOptions, []any{})
	l.Append(runOptions, logVolume)
	l.Append(runOptions, logHome)
}

func (l *launcherFile) removeVolume() {
	if slices.Contains(l.texts(runOptions), logVolume) {
		l.removeItems(runOptions, func(option string) bool { return option == logVolume || option == logHome })
	}
	l.removeItems(initialization, func(command string) bool { return command == makeLogDir })
}
