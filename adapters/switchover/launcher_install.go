package switchover

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// tidelog gets a directory of its own on the head. It is then in the same place whichever Python is active, and
// whether or not that Python's own directories may be written to.
const (
	installDir = "~/.tidelog"
	installed  = installDir + "/bin/tidelog"
	// addToPath is for `ray exec` and `ray attach`, which read this file.
	addToPath = `grep -qs /.tidelog/bin ~/.bashrc || printf '\nexport PATH=$HOME/.tidelog/bin:$PATH\n' >> ~/.bashrc`
)

var (
	// installsTidelog matches the commands of installCommand, and endsObserver that of endObserver.
	installsTidelog = regexp.MustCompile(`--target ~/\.tidelog |install -D ~/\.tidelog-`)
	endsObserver    = regexp.MustCompile(`^~/\.tidelog/bin/tidelog stop --cluster .*-observed`)
	// ourMount matches the remote paths of a source's files.
	ourMount = regexp.MustCompile(`^~/\.tidelog-[0-9a-f]+/`)
)

func isInstallCommand(command string) bool {
	return installsTidelog.MatchString(command) || endsObserver.MatchString(command) ||
		strings.Contains(command, addToPath)
}

// installCommand fails, leaving an installed tidelog as it is, if the source has nothing that runs on the head.
func (l *launcherFile) installCommand() string {
	if l.source.binary {
		sent := l.source.remoteDir() + "/tidelog"
		return sent + " version && install -D " + sent + " " + installed
	}
	pip := "python3 -m pip install --upgrade --no-index --target " + installDir + " "
	if path, ray := l.lastRay(); path != nil {
		pip = ray.Python() + pip
	}
	url := shellescape.Quote(urlForPip(l.source.url))
	switch {
	case l.source.url == "":
		return pip + "--find-links " + l.source.remoteDir() + " tidelog"
	case l.source.isWheelURL():
		return pip + url
	}
	return pip + "--find-links " + url + " tidelog"
}

// endObserver is needed because an observer has a data directory of its own, so the daemon does not replace it.
func (l *launcherFile) endObserver() string {
	return installed + " stop --cluster " + shellescape.Quote(l.config.Policy.Cluster+"-observed") +
		" > /dev/null 2>&1 || true"
}

// installStep returns the file's command that installs tidelog, or "".
func (l *launcherFile) installStep() string {
	commands := l.texts(setupCommands)
	if i := slices.IndexFunc(commands, installsTidelog.MatchString); i >= 0 {
		return commands[i]
	}
	return ""
}

var (
	// pipSource captures the shell word that installCommand gives to pip.
	pipSource = regexp.MustCompile(`--target ~/\.tidelog (?:--find-links )?((?:'[^']*'|"[^"]*"|[^\s'"()])+)`)
	quoted    = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
)

// defaultURLNote marks a URL that no --wheel named. Only such a URL follows the program that runs init.
const defaultURLNote = "default-url"

// recallWheel prefers the file's URL to the journal, which may be lost or out of date.
func (l *launcherFile) recallWheel() {
	found := pipSource.FindStringSubmatch(l.installStep())
	if found == nil || l.given.Wheel != "" {
		return
	}
	url := quoted.ReplaceAllString(found[1], "$1$2")
	isKnown := url == urlForPip(l.options.Wheel) || url == urlForPip(l.Notes()[defaultURLNote])
	if strings.Contains(url, "://") && !isKnown {
		l.options.Wheel = url
	}
}

// urlForPip hides ~/, as in a container Ray puts the home directory in its place even within quotes.
func urlForPip(url string) string { return strings.ReplaceAll(url, "~/", "%7E/") }

// install writes the install step, or brings it up to date.
func (l *launcherFile) install() {
	current := slices.IndexFunc(l.texts(setupCommands), installsTidelog.MatchString)
	found, err := findSource(l.options.Wheel, l.options.Self)
	switch {
	case err != nil && current >= 0 && l.given.Wheel == "":
		l.note("The install step stays as it is: %v", err)
		return
	case err != nil:
		l.Fail(err)
		return
	}
	l.source = &found
	delete(l.Notes(), defaultURLNote)
	if l.options.Wheel != "" {
		l.Notes()["wheel"] = found.origin
	} else if found.url != "" {
		l.Notes()[defaultURLNote] = found.url
	}
	commands := []string{l.installCommand(), addToPath, l.endObserver()}
	if l.options.Mode == Observe {
		commands = []string{orWarn(l.installCommand(), "tidelog is not installed"), addToPath}
	}
	switch {
	case current < 0:
		l.provideList(setupCommands)
		for _, command := range commands {
			l.Append(setupCommands, command)
		}
	case !l.isUpToDate(l.texts(setupCommands)[current], commands[0]):
		l.Insert(setupCommands, current+1, commands[0])
		l.Remove(setupCommands.To(strconv.Itoa(current)))
	}
	// A new mount would make Ray's first autoscaler restart every worker, and `ray up` the head's container.
	if l.options.Mode == Scale {
		l.mount(found)
	}
}

// isUpToDate allows for the user's edits to an install command, as long as no other source is asked for.
func (l *launcherFile) isUpToDate(command, fresh string) bool {
	if l.source.url == "" {
		return strings.Contains(command, l.source.remoteDir())
	}
	onlyRemembered := l.given.Wheel == "" && l.options.Wheel != ""
	return command == fresh || onlyRemembered
}

func (l *launcherFile) mount(found source) {
	var wanted []yamledit.Path
	for _, file := range found.files {
		name := filepath.Base(file)
		if found.binary {
			name = "tidelog"
		}
		at := fileMounts.To(path.Join(found.remoteDir(), name))
		wanted = append(wanted, at)
		l.Provide(fileMounts, yamledit.Map{})
		// The same content may be mounted from another place.
		_, missing := os.Stat(l.Text(at))
		if l.Text(at) != file && (missing != nil || l.given.Wheel != "") {
			l.Set(at, file)
		}
	}
	l.removeMounts(wanted)
}

func (l *launcherFile) removeMounts(except []yamledit.Path) {
	for _, at := range l.Children(fileMounts) {
		kept := slices.ContainsFunc(except, func(other yamledit.Path) bool { return slices.Equal(at, other) })
		if ourMount.MatchString(at.Last()) && !kept {
			l.Remove(at)
		}
	}
}
