package switchover

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/headstart"
	"github.com/tidelog/tidelog/adapters/switchover/internal/yamledit"
)

// rayCommands returns the start commands that start the head.
func (l *launcherFile) rayCommands() (paths []yamledit.Path) {
	for _, path := range l.Children(startCommands) {
		rays, err := headstart.Rays(l.Text(path))
		if err != nil && strings.Contains(l.Text(path), "--head") {
			l.Refuse(path, "bash would not accept this command (%v): correct it", err)
		}
		if len(rays) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

func raysAt(f *yamledit.File, path yamledit.Path) []headstart.Ray {
	rays, _ := headstart.Rays(f.Text(path)) // rayCommands has reported the error
	return rays
}

// lastRay returns the last start of the head. The path is nil if there is none to see.
func (l *launcherFile) lastRay() (yamledit.Path, headstart.Ray) {
	paths := l.rayCommands()
	if len(paths) == 0 {
		return nil, headstart.Ray{}
	}
	rays := raysAt(l.File, paths[len(paths)-1])
	return paths[len(paths)-1], rays[len(rays)-1]
}

func substitute(f *yamledit.File, path yamledit.Path, edits ...headstart.Edit) {
	for _, edit := range edits {
		f.Substitute(path, edit.From, edit.To, edit.Text)
	}
}

func withoutAutoscaler(f *yamledit.File, path yamledit.Path) {
	for _, ray := range slices.Backward(raysAt(f, path)) {
		substitute(f, path, ray.WithoutAutoscaler()...)
	}
}

func withAutoscaler(f *yamledit.File, path yamledit.Path, earlier []headstart.Ray, config string) {
	rays := raysAt(f, path)
	for i, ray := range slices.Backward(rays) {
		var before *headstart.Ray
		if len(earlier) == len(rays) {
			before = &earlier[i]
		}
		substitute(f, path, ray.WithAutoscaler(before, config)...)
	}
}

// startNote names the journal's copy of the nth command that starts the head.
func startNote(n int) string { return "ray-start-" + strconv.Itoa(n+1) }

const byHandCure = "where Ray is started, put --no-monitor in place of --autoscaling-config, add `" + installed +
	" run --detach` to this list, and run `tidelog init` again"

func (l *launcherFile) stopRaysAutoscaler() {
	paths, switched := l.rayCommands(), l.mode() == Scale
	if len(paths) == 0 && !switched {
		l.Refuse(startCommands, "%s has no `ray start --head` to change: %s", startCommands.Last(), byHandCure)
	}
	for n, path := range paths {
		rays := raysAt(l.File, path)
		if switched && !slices.ContainsFunc(rays, func(ray headstart.Ray) bool { return !ray.IsUnmonitored() }) {
			continue
		}
		if !switched && !slices.ContainsFunc(rays, headstart.Ray.Scales) {
			l.note("Ray was started without --autoscaling-config, so nothing scaled this cluster. tidelog will.")
		}
		l.Unshare(path)
		if l.Err() != nil {
			return
		}
		written := l.Source(path)
		withoutAutoscaler(l.File, path)
		// The usual command can be put back without a copy.
		trial := l.Clone()
		withAutoscaler(trial, path, nil, "")
		if trial.Err() != nil || trial.Source(path) != written {
			l.Notes()[startNote(n)] = written
		}
	}
}

func (l *launcherFile) startRaysAutoscaler() {
	paths := l.rayCommands()
	if len(paths) == 0 {
		l.note("%s has no `ray start --head`. Where Ray is started, put "+
			"--autoscaling-config=~/ray_bootstrap_config.yaml in place of --no-monitor, or nothing will scale.",
			startCommands.Last())
	}
	config := ""
	if l.earlier != nil {
		config = l.earlier.Config()
	}
	for n, path := range paths {
		written, noted := l.Notes()[startNote(n)]
		if !noted {
			l.noteGuess(path, config)
			withAutoscaler(l.File, path, nil, config)
			continue
		}
		trial := l.Clone()
		trial.SetSource(path, written)
		earlier := raysAt(trial, path)
		withoutAutoscaler(trial, path)
		if trial.Err() == nil && trial.Text(path) == l.Text(path) {
			l.SetSource(path, written)
		} else {
			withAutoscaler(l.File, path, earlier, config)
		}
	}
}

// noteGuess is for a command of which the journal has no copy: it was the usual one, or the comments have been lost.
func (l *launcherFile) noteGuess(path yamledit.Path, config string) {
	mayBeLost := !l.HasJournal() || slices.ContainsFunc(raysAt(l.File, path), headstart.Ray.SeemsNeverScaled)
	if config == "" && mayBeLost && l.options.Mode != Scale {
		l.note("The file has no record of how Ray was started before, so " +
			"--autoscaling-config=~/ray_bootstrap_config.yaml is a guess. Take it out if Ray ran without it.")
	}
}

// orWarn keeps a command that fails from failing `ray up`.
func orWarn(command, warning string) string { return "(" + command + ") || echo " + warning }

var warned = regexp.MustCompile(`(?s)^\((.*)\) \|\| echo tidelog is not \w+$`)

// withoutWarning undoes orWarn.
func withoutWarning(command string) string { return warned.ReplaceAllString(command, "$1") }

func (l *launcherFile) addDaemon(command string) {
	path, ray := l.lastRay()
	if l.options.Mode == Observe {
		command = orWarn(command, "tidelog is not observing")
	}
	if path == nil {
		l.note("%s has no `ray start --head`, so tidelog looks for Ray on port 6379.", startCommands.Last())
		l.Append(startCommands, command)
		return
	}
	l.checkReach(path, ray)
	// The daemon waits for Ray, so it can come first where Ray's command blocks, or goes on to run a job.
	at, _ := strconv.Atoi(path.Last())
	after := l.Clone()
	after.Insert(startCommands, at+1, command)
	if ray.Returns() && after.Err() == nil {
		at++
	}
	l.Insert(startCommands, at, command)
	if len(headstart.Daemons(command)) != 1 {
		l.Refuse(path, "tidelog cannot be given this command's variables and flags: write them more plainly")
	}
}

const hiddenCure = "write the flags out, or put --port and --autoscaling-config after it, where they win"

// checkPort refuses a Ray whose port the daemon could not know.
func (l *launcherFile) checkPort(last yamledit.Path, ray headstart.Ray) {
	for _, path := range l.rayCommands() {
		for _, other := range raysAt(l.File, path) {
			if other.Hidden() != "" {
				l.Refuse(path, "%s may hold Ray's port or config, which tidelog must know: %s",
					other.Hidden(), hiddenCure)
			}
			if other.Port() != ray.Port() {
				l.Refuse(path,
					"the head is started on several ports, and tidelog can watch one: give each the same --port")
			}
		}
	}
	if ray.Port() == "0" {
		l.Refuse(last, "with --port=0 Ray picks a port that tidelog cannot know: give a fixed one")
	}
}

// checkReach refuses a Ray that the daemon could not find, and warns of one whose environment it does not get.
func (l *launcherFile) checkReach(last yamledit.Path, ray headstart.Ray) {
	l.checkPort(last, ray)
	switch wrapper := ray.Wrapper(); {
	case headstart.IsRemote(wrapper):
		l.Refuse(last, "Ray is started through %s, where these commands cannot put tidelog beside it: "+
			"use the file's docker section, or start tidelog there yourself", wrapper)
	case wrapper != "":
		l.note("Ray is started through %s and tidelog is not, so it lacks the user or the variables that %[1]s gives. "+
			"If it needs them, put the same before `tidelog run`.", wrapper)
	}
}

func (l *launcherFile) removeDaemons() {
	for _, path := range slices.Backward(l.Children(startCommands)) {
		for daemons := headstart.Daemons(l.Text(path)); len(daemons) > 0 && l.Err() == nil; {
			if daemons[0].Alone {
				l.Remove(path)
				break
			}
			substitute(l.File, path, daemons[0].Removal())
			daemons = headstart.Daemons(l.Text(path))
		}
	}
}
