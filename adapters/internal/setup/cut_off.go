package setup

import (
	"context"
)

// markVariable appears, with its value, in the command line of each shell that runs one of the user's commands.
const markVariable = "TIDELOG_SETUP"

// hangUpMarked sends SIGHUP to every session whose leader has the mark $0=$1, as losing its terminal would. Background
// processes of a finished command have no leader any more, and are spared. So is a session that holds a process named
// $2.
const hangUpMarked = `session() { read -r stat < "/proc/$1/stat" && set -- ${stat##*) } && echo "$4"; }
for leader in $(grep -lsF "$0=$1" /proc/[0-9]*/cmdline | cut -d / -f 3); do
	test "$(session "$leader")" = "$leader" || continue
	members=
	for process in /proc/[0-9]*; do
		test "$(session "${process#/proc/}")" = "$leader" || continue
		test -n "$2" && read -r name < "$process/comm" && test "$name" = "$2" && continue 2
		members="$members ${process#/proc/}"
	done
	kill -s HUP $members
done 2>/dev/null
exit 0`

// endCutOffCommand ends the command of an update that was cut off, which could hold a lock that its repeat needs.
// sshd does that by itself, but a command in a container or a pod outlives its connection.
func (s throughShell) endCutOffCommand(ctx context.Context) error {
	// A start command that never returned, such as `ray start --block`, has Ray in its session.
	spared := ""
	if s.noRestart || s.deferred || !s.asked && s.inUse() {
		spared = "raylet"
	}
	script := words("sh", "-c", hangUpMarked, markVariable, s.env[markVariable], spared)
	switch {
	case s.recipe.Docker != nil:
		script = inLoginShell(s.docker("exec", s.recipe.Docker.ContainerName) + " " + script)
	case !s.config.Dialect.Pods:
		return nil
	}
	return s.within(ctx, "ending an earlier update's command", choreLimit, func(ctx context.Context) error {
		return s.run(ctx, Command{Script: script, Terminal: s.recipe.Docker != nil})
	})
}
