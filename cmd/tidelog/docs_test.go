package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// In a console block, each command must print what follows it. A line of "…" stands for any lines.
func TestTheManualsCommandsPrintWhatItShows(t *testing.T) {
	// A command shows these only on a machine so slow that it takes over a second.
	progress := regexp.MustCompile(`(?m)^[a-z ]+: \d+%\n`)
	for _, name := range []string{"README.md", "docs/incident.md"} {
		home, ran := t.TempDir(), 0
		for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(readDoc(t, name), -1) {
			for _, session := range strings.Split("\n"+block[1], "\n$ ")[1:] {
				line, shown, _ := strings.Cut(strings.TrimSuffix(session, "\n")+"\n", "\n")
				command := exec.Command("sh", "-c", line)
				command.Dir, command.Env = home, []string{"HOME=" + home, "TZ=UTC", "GORACE=" + quickExit, "PATH=" + os.Getenv("PATH")}
				printed, err := command.CombinedOutput()
				printed = progress.ReplaceAll(printed, nil)
				pattern := strings.ReplaceAll(regexp.QuoteMeta("\n"+shown), "\n…\n", "\n(?s:.*\n)?")
				if err != nil || !regexp.MustCompile("^"+pattern+"$").MatchString("\n"+string(printed)) {
					t.Errorf("%s: `%s` (%v) printed:\n%s", name, line, err, printed)
				}
				ran++
			}
		}
		if ran == 0 {
			t.Errorf("%s shows no command", name)
		}
	}
}

func TestTheManualNamesEveryReasonKindFindingAndAlert(t *testing.T) {
	source := readDoc(t, "events/reasons.go")
	names := map[string][]string{"docs/decisions.md": (^events.KeepReasons(0)).Codes()}
	for _, match := range regexp.MustCompile(`Reason += "(\w+)"`).FindAllStringSubmatch(source, -1) {
		names["docs/decisions.md"] = append(names["docs/decisions.md"], match[1])
	}
	for _, kind := range events.Kinds() {
		names["docs/log-format.md"] = append(names["docs/log-format.md"], kind.Name)
	}
	names["docs/runbook.md"] = projections.FindingCodes()
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readDoc(t, "examples/alerts.yml"), -1) {
		names["docs/runbook.md"] = append(names["docs/runbook.md"], match[1])
	}
	for page, wanted := range names {
		text := readDoc(t, page)
		for _, name := range wanted {
			if !strings.Contains(text, "`"+name+"`") {
				t.Errorf("%s does not explain %s", page, name)
			}
		}
	}
}
