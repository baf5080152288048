package setup

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// The limits leave `ray stop` its 16 s of grace, and keep the whole of StopRay within about a minute.
const (
	stopLimit = 25 * time.Second
	killLimit = 20 * time.Second
)

var (
	rayStop  = regexp.MustCompile(`\bray\s+stop\b`)
	rayStart = regexp.MustCompile(`\bray\s+start\b`)
)

// endRaylets succeeds once the user has no raylet. Ray's workers and agents end with theirs.
const endRaylets = `for signal in TERM TERM TERM KILL KILL KILL KILL KILL; do
	processes=$(ps -A -o uid= -o pid= -o stat= -o comm=) || exit
	raylets=$(echo "$processes" |
		awk -v user="$(id -u)" '$1 == user && $3 !~ /Z/ && $NF ~ /(^|\/)raylet$/ { print $2 }') || exit
	test -n "$raylets" || exit 0
	kill -s "$signal" $raylets
	sleep 1
done
exit 1`

// askRayletsToEnd needs no ps, which an image may lack.
const askRayletsToEnd = `for process in /proc/[0-9]*; do
	read -r name <"$process/comm" && test "$name" = raylet && raylets="$raylets ${process#/proc/}"
done
kill -s TERM $raylets || exit
for try in 1 2 3 4 5; do kill -0 $raylets || exit; sleep 1; done`

// StopOptions say how to stop Ray on a machine.
type StopOptions struct {
	Config *clusteryaml.Config
	Type   string
	// OnlyOf, if set, is a head's address. Ray is then stopped only if it was started for that head.
	OnlyOf string
}

// Probe is one try to run a command on a machine.
func Probe(ctx context.Context, transport Transport, config *clusteryaml.Config) error {
	return newMachine(transport, config, nil, nil).knock(ctx)
}

// StopRay ends Ray on a machine that stays up, and makes sure that it has ended.
func StopRay(ctx context.Context, transport Transport, options StopOptions) error {
	recipe := options.Config.Type(options.Type)
	if recipe == nil {
		return fmt.Errorf("node type %q is not in available_node_types", options.Type)
	}
	m := newMachine(transport, options.Config, recipe, nil)
	if options.OnlyOf != "" {
		if ours, err := m.runsRayOf(ctx, options.OnlyOf); err != nil || !ours {
			return err
		}
	}
	if recipe.Docker != nil {
		// An evicted task keeps its retry only if its raylet is stopped, and not killed along with the container.
		ask := m.docker("exec", recipe.Docker.ContainerName, "sh", "-c", askRayletsToEnd) + " >/dev/null 2>&1 || true"
		_ = m.within(ctx, "stopping the raylet", killLimit, func(ctx context.Context) error {
			return m.runOnHost(ctx, ask)
		})
		if err := m.within(ctx, "removing the container", stopLimit, m.removeContainer); err != nil {
			return err
		}
		return m.within(ctx, "ending the raylet", killLimit, m.endRaylets)
	}
	stopped := m.within(ctx, "ray stop", stopLimit, func(ctx context.Context) error {
		return m.runOnHost(ctx, stopCommand(recipe))
	})
	err := m.within(ctx, "ending the raylet", killLimit, m.endRaylets)
	// On a machine without ps, the exit status of `ray stop` has to be trusted.
	if exit, ran := errors.AsType[*ExitError](err); ran && exit.Status == commandNotFound {
		return stopped
	}
	return err
}

func (m *machine) endRaylets(ctx context.Context) error {
	return m.run(ctx, Command{Script: words("sh", "-c", endRaylets)})
}

// stopCommand prefers the user's own, which knows the environment that has Ray in it.
func stopCommand(recipe *clusteryaml.NodeRecipe) string {
	for _, command := range recipe.StartCommands {
		if rayStop.MatchString(command) && !rayStart.MatchString(command) {
			return command
		}
	}
	return "ray stop"
}

// runsRayOf looks for the variable that tidelog and both of Ray's autoscalers give to start commands.
func (m *machine) runsRayOf(ctx context.Context, headIP string) (ours bool, err error) {
	search := words("sh", "-c", `grep -qszxF "RAY_HEAD_IP=$0" /proc/[0-9]*/environ`, headIP)
	if m.recipe.Docker != nil {
		search = m.docker("exec", m.recipe.Docker.ContainerName) + " " + search
	}
	err = m.within(ctx, "looking for this cluster's Ray", killLimit, func(ctx context.Context) error {
		answer, err := m.ask(ctx, search+" && echo found || true")
		ours = answer == "found"
		return err
	})
	return ours, err
}
