package switchover

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

func (l *launcherFile) advise() {
	if l.config.Dialect.Pods && l.options.Mode != Off {
		l.note("Ray 2 has dropped provider \"kubernetes\", so its `ray up` refuses this file, as it did before. " +
			"Start the head from a manifest, and give this file to `tidelog run` there.")
	}
	if l.source != nil {
		l.adviseOnWheel()
	}
	switch {
	case l.options.Mode == Scale:
		l.adviseOnSource()
		l.adviseOnLostMounts()
		l.adviseOnLog()
		l.step("Switch. This restarts Ray on every node, which ends running jobs, and keeps the machines. "+
			"Leave out --restart-only, which skips the install, and ignore the warning about --autoscaling-config.",
			l.ray("up"))
		l.result.Steps = append(l.result.Steps, l.statusStep())
		l.adviseOnRunningCluster()
	case l.result.Was == Scale:
		l.step("Bring Ray's autoscaler back. This restarts Ray on every node, which ends running jobs, and keeps "+
			"the machines.", l.ray("up"))
		l.step("End tidelog, in case it has not stopped by itself. Its log stays.", l.ray("exec", l.stopEarlier()))
	case l.result.Was == Observe && l.options.Mode == Off:
		l.step("End the observer. Its log stays, and no `ray up` is needed.", l.ray("exec", l.stopEarlier()))
	}
	if l.options.Mode == Observe {
		l.adviseOnObserver()
	}
}

// ray returns a command of the cluster launcher for this file.
func (l *launcherFile) ray(subcommand string, args ...string) string {
	return shellescape.QuoteCommand(append([]string{"ray", subcommand, l.name}, args...))
}

func (l *launcherFile) adviseOnWheel() {
	isRemembered := l.given.Wheel == "" && l.options.Wheel != ""
	if version := l.source.version(); isRemembered && version != l.options.Self.Version {
		l.note("The file installs tidelog %s, and this program is %s. Give --wheel to install another.",
			cmp.Or(version, "from the URL that it has"), l.options.Self.Version)
	}
	if l.source.mayHoldSecret() {
		l.note("The wheel's URL seems to hold credentials. They are written to the file, and Ray prints them and " +
			"copies them to the head. To avoid that, download the wheel and give its path to --wheel.")
	}
}

func (l *launcherFile) adviseOnLostMounts() {
	for _, at := range l.Children(fileMounts) {
		_, err := os.Stat(l.Text(at))
		if ourMount.MatchString(at.Last()) && errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(l.Text(at), "~") {
			l.note("`ray up` will fail, as file_mounts has %s, which no longer exists. "+
				"Give --wheel to install another.", l.Text(at))
		}
	}
}

func (l *launcherFile) adviseOnSource() {
	switch {
	case l.source == nil || l.source.url != "":
		return
	case l.source.binary:
		l.note("The head installs this very program, %s, so it must have the same architecture. "+
			"A wheel is smaller: name it with --wheel, such as `--wheel dist` after `make dist`.", l.source.files[0])
	}
	l.note("tidelog travels through file_mounts, so `ray up` needs it to stay in %s. Ray sends mounts to workers too, "+
		"which then run their setup commands again. A URL for --wheel avoids both.", filepath.Dir(l.source.files[0]))
	for _, pattern := range l.config.RsyncExclude {
		if excluded, _ := path.Match(strings.TrimPrefix(pattern, "**/"), filepath.Base(l.source.files[0])); excluded {
			l.note("rsync_exclude has %q, which keeps tidelog from reaching the head: take that out.", pattern)
		}
	}
}

func (l *launcherFile) adviseOnLog() {
	const cure = " --archive s3://BUCKET/PREFIX keeps the history for good."
	archive := l.Text(archiveSetting)
	switch {
	case strings.HasPrefix(archive, "s3://"):
		l.note("The history is copied to %s and outlives the head, but for its last minute. "+
			"The head needs permission to list, read, write and delete there.", archive)
	case archive != "":
		l.note("The history is copied to %s, and lasts as long as what is mounted there on the head.", archive)
	case l.inContainer() && l.hasVolume():
		l.note("The log is on a volume of the head's host. It survives `ray up`, a reboot and a new container, " +
			"but not the loss of that machine's disk, as when `ray down` terminates it." + cure)
	case l.inContainer() || l.config.Dialect.Pods || l.config.Dialect.Name == "vsphere" && !l.Has(top.To("docker")):
		l.note("The log is in the head's container, and is lost with it." + cure)
	default:
		l.note("The log is in ~/.local/state/tidelog on the head. It survives `ray up` and a reboot, " +
			"but not the loss of that machine's disk, as when `ray down` terminates it." + cure)
	}
	if l.inContainer() && l.hasVolume() && l.result.Was != Scale && l.source != nil && l.source.url != "" {
		l.step("If the head's container is running, stop it, as `ray up` gives the log's volume only to a new one.",
			l.ray("exec", "--run-env=host", l.engine()+" stop "+l.Text(top.To("docker", "container_name"))))
	}
}

func (l *launcherFile) engine() string {
	if strings.EqualFold(l.Text(top.To("docker", "use_podman")), "true") {
		return "podman"
	}
	return "docker"
}

// adviseOnObserver does without `ray up`: that restarts Ray, and with --no-restart it runs no start command.
func (l *launcherFile) adviseOnObserver() {
	if l.source == nil && l.result.Was == Observe {
		return
	}
	l.step("Start the observer on the running cluster. This needs no `ray up`, and restarts nothing.",
		l.installAndStart()...)
	l.result.Steps = append(l.result.Steps, l.statusStep())
	l.note("Ray's autoscaler stays in charge. Each later `ray up` starts the observer again, and goes on if it cannot.")
	if l.source != nil && len(l.source.files) > 0 {
		l.note("No mount is added, as that could restart workers and the head's container. So a new head or " +
			"container has no observer until you repeat the steps below. A URL for --wheel avoids that.")
	}
}

// remoteTarget is where `ray rsync-up` puts a file. The slash has rsync make the directory.
func (s source) remoteTarget() string { return s.remoteDir() + "/" }
