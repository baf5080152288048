package switchover

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// killMonitor uses SIGKILL, as on SIGTERM Ray's autoscaler reports a failure to drivers, and may end the workers.
// The pattern does not match its own text, which is in the command line of the shell that runs it.
const killMonitor = `pkill -9 -f "[r]ay/autoscaler/[^ ]*monitor[.]py"`

// adviseOnRunningCluster gives the way to the file's daemon that restarts nothing: a switch, or an upgrade.
func (l *launcherFile) adviseOnRunningCluster() {
	path, ray := l.lastRay()
	blocks := path != nil && ray.Blocks()
	switch {
	case l.Err() != nil || l.portChanged || l.source == nil && !l.isInstalledByHand():
		return
	case blocks && l.result.Was != Scale:
		l.note("`ray start --block` ends Ray when its autoscaler is killed, so only `ray up` can switch this cluster.")
		return
	}
	text := "Put this tidelog in charge, in place of Ray's autoscaler or an earlier tidelog."
	script := []string{l.endObserver()}
	if l.result.Was == Observe {
		script = []string{l.stopEarlier()}
	}
	switch {
	case blocks:
		text = "Replace the tidelog that is in charge."
	case path != nil && ray.IsOfAnotherUser():
		script = append(script, "sudo "+killMonitor+" || test $? = 1")
	default:
		script = append(script, killMonitor+" || test $? = 1")
	}
	text += " The head keeps its copy of the file, so other edits, such as an archive, wait for the next `ray up`."
	if l.inContainer() {
		text += " A container that was started without the log's volume keeps the log inside."
	}
	status := l.statusStep()
	status.Text += " For a minute it may still report Ray's autoscaler, and only watch."
	l.result.WithoutRestart = []Step{{text, l.installAndStart(script...)}, status}
}

// installAndStart returns the commands that send and install tidelog, run others, and start the file's daemon.
// All that runs on the head is one chain, so that nothing is stopped after an install that has failed.
func (l *launcherFile) installAndStart(between ...string) (commands []string) {
	var script []string
	if l.source != nil {
		for _, file := range l.source.files {
			commands = append(commands, l.ray("rsync-up", file, l.source.remoteTarget()))
		}
		script = []string{withoutWarning(l.installStep()), addToPath}
	}
	script = append(script, between...)
	if _, daemon := l.daemon(); daemon != nil {
		script = append(script, withoutWarning(daemon.Start()))
	}
	// Ray puts the command in parentheses, and to bash ((one command)) is arithmetic.
	chain := strings.Join(script, ") && (")
	if len(script) > 1 {
		chain = "(" + chain + ")"
	}
	return append(commands, l.ray("exec", chain))
}

// stopEarlier ends the daemon that the file had. It succeeds if none runs, or if the head has no tidelog.
func (l *launcherFile) stopEarlier() string {
	name := l.config.Policy.Cluster
	if name == "" {
		name = l.Text(top.To("cluster_name")) // tidelog refuses this file, and has read nothing of it
	}
	if l.earlier.Observes {
		name += "-observed"
	}
	which := "--cluster " + shellescape.Quote(name)
	if dir := l.earlier.DataDir(); dir != "" {
		which = "--from " + dir
	}
	stop := l.earlier.Prefix() + l.earlier.Program() + " stop " + which
	if l.earlier.Program() != installed {
		return stop
	}
	return "if test -e " + installed + "; then " + stop + "; fi"
}

func (l *launcherFile) statusStep() Step {
	return Step{"See what tidelog makes of the cluster.", []string{l.ray("exec", "tidelog status")}}
}
