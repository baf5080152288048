package switchover

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

// withoutRestart returns the commands for a running cluster, one on each line.
func withoutRestart(t failer, text string, options Options) (commands string) {
	t.Helper()
	result, err := try(text, options)
	must(t, err)
	for _, step := range result.WithoutRestart {
		commands += strings.Join(step.Commands, "\n") + "\n"
	}
	return commands
}

func TestARunningClusterGetsTheFilesOwnDaemon(t *testing.T) {
	text := startedBy("export A=b; ray start --head --port=7000 --autoscaling-config=/etc/c.yaml")
	const dir = "~/.tidelog-0efc14a4/"
	want := "ray rsync-up f.yaml testdata/program '" + dir + "'\nray exec f.yaml " + shellescape.Quote(
		"("+dir+"tidelog version && install -D "+dir+"tidelog ~/.tidelog/bin/tidelog) && ("+addToPath+") && "+
			"(~/.tidelog/bin/tidelog stop --cluster c-observed > /dev/null 2>&1 || true) && "+
			"("+killMonitor+" || test $? = 1) && "+
			"(export A=b; ~/.tidelog/bin/tidelog run --detach --ray-address 127.0.0.1:7000 /etc/c.yaml)") +
		"\nray exec f.yaml 'tidelog status'\n"
	same(t, "the switch", withoutRestart(t, text, Options{Mode: Scale}), want)
	switched := to(t, text, Scale)
	same(t, "a repeat", withoutRestart(t, switched, Options{Mode: Scale}), want)

	edited := strings.Replace(switched, "--detach", "--detach --data-dir /d", 1)
	contains(t, withoutRestart(t, edited, Options{Mode: Scale, Wheel: wheelURL}), wheelURL, "--detach --data-dir /d")
	same(t, "the undo", withoutRestart(t, switched, Options{Mode: Off}), "")
}

func TestOnlyRaysAutoscalerIsKilled(t *testing.T) {
	pattern := regexp.MustCompile(strings.Split(killMonitor, `"`)[1])
	for commandLine, want := range map[string]bool{
		"python -u /lib/ray/autoscaler/_private/monitor.py --logs-dir=/tmp": true,
		"python -u /lib/ray/autoscaler/v2/monitor.py":                       true,
		"python -u /lib/ray/_private/log_monitor.py":                        false,
		"bash -c " + killMonitor + " && python monitor.py":                  false,
	} {
		if pattern.MatchString(commandLine) != want {
			t.Errorf("%s: killed should be %t", commandLine, want)
		}
	}
}

func TestTheAutoscalerOfABlockingRayIsNotKilled(t *testing.T) {
	text := startedBy(usualStart + " --block")
	same(t, "the switch", withoutRestart(t, text, Options{Mode: Scale}), "")
	upgrade := withoutRestart(t, to(t, text, Scale), Options{Mode: Scale})
	contains(t, upgrade, "run --detach")
	lacks(t, upgrade, "pkill")
}

func TestTheWayBackEndsWithStoppingTheDaemon(t *testing.T) {
	const stop = "ray exec f.yaml 'if test -e ~/.tidelog/bin/tidelog; then A=b ~/.tidelog/bin/tidelog stop "
	text := startedBy("A=b " + usualStart)
	for before, want := range map[string]string{
		to(t, text, Scale):   "--cluster c",
		to(t, text, Observe): "--cluster c-observed",
		strings.Replace(to(t, text, Scale), "--detach", "--detach --data-dir=/d", 1): "--from /d",
	} {
		result, err := try(before, Options{Mode: Off})
		must(t, err)
		same(t, "the last step", result.Steps[len(result.Steps)-1].Commands[0], stop+want+"; fi'")
	}
}

func TestARepeatSaysWhatTheFileInstalls(t *testing.T) {
	wheel := writeText(t, filepath.Join(t.TempDir(), wheelName("0.9", "linux_x86_64")), "")
	mounted := with(t, localHead, Options{Mode: Scale, Wheel: wheel})
	contains(t, adviceOf(t, mounted, Options{Mode: Scale}), "installs tidelog 0.9, and this program is 1.0+g1")
	lacks(t, adviceOf(t, mounted, Options{Mode: Scale, Self: Program{Version: "0.9"}}), "this program is", "will fail")
	must(t, os.Remove(wheel))
	contains(t, adviceOf(t, mounted, Options{Mode: Scale}), "`ray up` will fail, as file_mounts has "+wheel)

	contains(t, adviceOf(t, localHead, Options{Mode: Scale}), "`--wheel dist`")
}

func TestAURLOutlastsAFormatter(t *testing.T) {
	for _, url := range []string{wheelURL, "https://example.com/it's/wheels?a=1&b=2"} {
		switched := formatted(with(t, localHead, Options{Mode: Scale, Wheel: url}))
		same(t, "a repeat", to(t, switched, Scale), switched)
		contains(t, adviceOf(t, switched, Options{Mode: Scale}), "The file installs tidelog")
		contains(t, asJSON(meaningOf(t, to(t, switched, Observe))["head_setup_commands"]), "example.com")
	}
}

func TestAURLThatNobodyNamedFollowsTheProgram(t *testing.T) {
	from := func(url string) Options {
		dir := t.TempDir()
		writeText(t, filepath.Join(dir, "tidelog-1.0.dist-info/direct_url.json"), `{"url": "`+url+`"}`)
		return Options{Mode: Scale, Self: Program{Path: filepath.Join(dir, "bin/tidelog")}}
	}
	newer := from(strings.Replace(wheelURL, "1.0", "2.0", 1))
	same(t, "the upgrade", with(t, with(t, localHead, from(wheelURL)), newer), with(t, localHead, newer))
}

func TestCredentialsInAURLAreNoted(t *testing.T) {
	for _, url := range []string{strings.Replace(wheelURL, "//", "//me:secret@", 1), wheelURL + "?signature=secret"} {
		contains(t, adviceOf(t, localHead, Options{Mode: Observe, Wheel: url}), "seems to hold credentials")
	}
	lacks(t, adviceOf(t, localHead, Options{Mode: Scale, Wheel: wheelURL}), "credentials")
}
