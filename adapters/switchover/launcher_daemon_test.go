package switchover

import (
	"regexp"
	"strings"
	"testing"
)

const (
	usualConfig = " --autoscaling-config=~/ray_bootstrap_config.yaml"
	usualStart  = "ray start --head" + usualConfig
)

// formatted drops the comments, as some formatters do.
func formatted(text string) string {
	return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(text, "")
}

func startOf(t failer, text string) string {
	return asJSON(meaningOf(t, text)["head_start_ray_commands"])
}

func TestARepeatFollowsRaysPort(t *testing.T) {
	onPort := func(port string) string { return startedBy("ray start --head --port=" + port + usualConfig) }
	for _, mode := range []Mode{Scale, Observe} {
		for _, ports := range [][2]string{{"6379", "7000"}, {"7000", "7001"}, {"7000", "6379"}, {"7000", "$PORT"}} {
			edited := strings.Replace(to(t, onPort(ports[0]), mode), "--port="+ports[0], "--port="+ports[1], 1)
			same(t, "the repeat", startOf(t, to(t, edited, mode)), startOf(t, to(t, onPort(ports[1]), mode)))
			lacks(t, to(t, edited, mode), ":7000]")
			contains(t, adviceOf(t, edited, Options{Mode: mode}), "now has the port of `ray start`, "+ports[1])
			lacks(t, withoutRestart(t, edited, Options{Mode: mode}), "tidelog")
		}
	}
	switched := to(t, onPort("7000"), Scale)
	named := strings.NewReplacer("--port=7000", "--port=6379", "127.0.0.1", "head").Replace(switched)
	contains(t, to(t, named, Scale), "--detach --ray-address head:6379")
	contains(t, to(t, named, Observe), "--detach --ray-address head:6379")

	unknown := strings.NewReplacer("RAY_enable", "P=7; RAY_enable", "=7000", "=$P").Replace(switched)
	refuses(t, unknown, Scale, "Ray's port is now $P")
}

func refuses(t *testing.T, text string, mode Mode, want string) {
	t.Helper()
	_, err := try(text, Options{Mode: mode})
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q, of\n%s", err, want, text)
	}
}

func TestAChangedEnvironmentIsNamedWithoutItsValues(t *testing.T) {
	switched := to(t, startedBy("export A=1; PROFILE=prod B=2 /opt/bin/"+usualStart), Scale)
	lacks(t, adviceOf(t, switched, Options{Mode: Scale}), "differ")
	edited := strings.Replace(switched, "PROFILE=prod", "PROFILE=dev", 1)
	contains(t, adviceOf(t, edited, Options{Mode: Scale}), "differ in their environment: PROFILE. ")
}

func TestFlagsInAVariableAreRefused(t *testing.T) {
	for _, flags := range []string{"$ARGS", `"${ARGS[@]}"`, "$(cat f)", "`cat f`", "${P:+--port=$P}", "--$FLAG"} {
		for _, before := range []string{"ray start --head ", usualStart + " --port=1 ", usualStart + " --block "} {
			refuses(t, startedBy(before+flags), Scale, "f.yaml:3: "+flags+" may hold Ray's port or config")
			refuses(t, startedBy(before+flags), Observe, "write the flags out")
		}
	}
	for _, flags := range []string{"--num-cpus $N", "--node-ip-address=$(hostname -i)", "$ARGS --port=6379"} {
		text := startedBy("ray start --head " + flags + usualConfig)
		same(t, flags, to(t, text, Scale, Scale, Off), text)
	}
}

func TestAChangeOfModeKeepsTheUsersFlags(t *testing.T) {
	const flags = " --max-log-size 1GB --data-dir '/my logs' --nats=nats://n"
	text := startedBy(usualStart)
	edited := strings.Replace(to(t, text, Scale), "--detach", "--detach"+flags, 1)
	observed := to(t, edited, Observe)
	contains(t, startOf(t, observed), "run --observe --detach --max-log-size 1GB)")
	contains(t, adviceOf(t, edited, Options{Mode: Observe}), "goes without --data-dir, --nats,")
	same(t, "the return", startOf(t, to(t, observed, Observe, Scale)), startOf(t, edited))
	same(t, "the undo", to(t, observed, Off), text)
}

func TestSudoPassesTheVariableOn(t *testing.T) {
	text := startedBy("sudo -u ray " + usualStart)
	switched := to(t, text, Scale)
	contains(t, switched, `"sudo -u ray env RAY_enable_autoscaler_v2=1 ray start --head --no-monitor"`)
	contains(t, adviceOf(t, text, Options{Mode: Scale}), "Ray is started through sudo and tidelog is not")
	contains(t, withoutRestart(t, text, Options{Mode: Scale}), "sudo pkill")
	same(t, "the undo", to(t, switched, Scale, Off), text)
}

func TestTheUndoAfterAFormatter(t *testing.T) {
	other := startedBy("ray start --head --autoscaling-config=/etc/other.yaml")
	switched := formatted(to(t, other, Scale))
	same(t, "the undo", startOf(t, to(t, switched, Off)), startOf(t, other))
	lacks(t, adviceOf(t, switched, Options{Mode: Off}), "guess")

	contains(t, adviceOf(t, formatted(to(t, startedBy("ray start --head"), Scale)), Options{Mode: Off}), "is a guess")
	lacks(t, adviceOf(t, to(t, startedBy(usualStart), Scale), Options{Mode: Off}), "guess")
}
