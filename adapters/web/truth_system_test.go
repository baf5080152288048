//go:build system

package web

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// simulated plays a story with the built command, and returns its data directory.
func simulated(t *testing.T, name string) string {
	testbed.Need(t, "chromium")
	dir := filepath.Join(t.TempDir(), "the "+name+"'s log")
	testbed.Tidelog(t, "simulate", filepath.Join("testdata", name+".yaml"), "--data-dir", dir)
	return dir
}

func startUI(t *testing.T, listen string, args ...string) (*testbed.Process, string) {
	ui := testbed.Start(t, exec.Command(testbed.Binary(t), append([]string{"ui", "--listen", listen}, args...)...))
	ui.WaitFor(t, "Ctrl-C")
	return ui, regexp.MustCompile(`http://\S+`).FindString(ui.Output())
}

// byBothCommands runs a test on `ui` and on `report` of a data directory.
func byBothCommands(t *testing.T, dir string, flags []string, test func(b browser, form string)) {
	file := filepath.Join(t.TempDir(), "incident.html")
	flags = append(flags, "--from", dir)
	testbed.Tidelog(t, append([]string{"report", "-o", file}, flags...)...)
	_, address := startUI(t, "127.0.0.1:0", flags...)
	inBrowsers(t, address, file, test)
}

// run gives the last command of a panel to a shell.
func (b browser) run(panel string) string {
	b.Helper()
	b.settle()
	line := b.text(fmt.Sprintf(`[...byId(%q).querySelectorAll(".command code")].at(-1).textContent`, panel))
	shell := exec.Command("sh", "-c", `tidelog() { "$0" "$@"; }; `+line, testbed.Binary(b))
	output, err := shell.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

// sameAsCommand checks that the command under an answer prints that answer.
func (b browser) sameAsCommand(panel string) {
	b.Helper()
	output := b.run(panel)
	shown := b.text(fmt.Sprintf(`[...byId(%q).querySelectorAll(".lead, .unknown")].map((each) => each.textContent).join("\n")`, panel))
	// The command starts a line for each answer, and for what is not known.
	printed := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return line == "" || line[0] == ' ' || strings.HasPrefix(line, "Nothing is waiting") || line == "No work waited then."
	})
	if want := slices.Sorted(slices.Values(printed)); !slices.Equal(slices.Sorted(strings.FieldsFuncSeq(shown, func(c rune) bool { return c == '\n' })), want) {
		b.Fatalf("the page has\n%s\nand the command prints\n%s", b.text(fmt.Sprintf("byId(%q).innerText", panel)), output)
	}
}

func (b browser) sameTotalAsCommand() {
	b.Helper()
	total := regexp.MustCompile(`(?m)^[\d.]+ node-hours.*`).FindString(b.run("bills"))
	want := b.text(`summary.total.hours.toFixed(2) + " node-hours" + (isPriced() ? ", " + document.querySelector(".big").innerText : "")`)
	if !strings.HasPrefix(total, want) || !strings.Contains(total, b.text(`"from " + roughly(whole.start) + " to " + roughly(whole.end)`)) {
		b.Errorf("the page has %s for %s, and its command %s", want, b.text(`byId("about").innerText`), total)
	}
}

func TestALongHistory(t *testing.T) {
	dir := simulated(t, "week")
	byBothCommands(t, dir, nil, func(b browser, _ string) {
		b.reads("shown", "25 nodes")
		b.checks(`shownSeries().name === "GPU" && whole.waits.length === 12`)
		b.goTo("2026-03-02 03:00:30")
		b.reads("waiting", "At 2026-03-02 03:00:30 UTC\n\n2 x {GPU: 1} of job 01000000 has waited 30s")
		dice := rand.New(rand.NewPCG(1, 2))
		for wait := range 12 {
			b.text(fmt.Sprintf(`{ const {from, to} = whole.waits[%d]; jump(cursorAt(from + Math.floor(%f * (to - from)))) }; ""`, wait, dice.Float64()))
			b.checks(`byId("waiting").innerText.includes("x {GPU: 1}")`)
			b.sameAsCommand("waiting")
		}
	})
	t.Run("a mark's time gives its answer", func(t *testing.T) {
		_, address := startUI(t, "127.0.0.1:0", "--from", dir)
		b := openBrowser(t, address)
		b.goTo("2026-03-02 03:00")
		for range 14 {
			b.do(chromedp.KeyEvent("."))
			b.sameAsCommand("waiting")
			b.checks(`byId("events").innerText.includes(byId("time").value) && byId("waiting").innerText.includes("--at '" + byId("time").value)`)
		}
	})
	t.Run("a range of one day", func(t *testing.T) {
		byBothCommands(t, dir, []string{"--since", "2026-03-03 01:00", "--until", "2026-03-03 23:00"}, func(b browser, _ string) {
			b.click("#waits", "2 x {GPU: 1}")
			b.reads("waiting", "At 2026-03-03 ")
			b.sameAsCommand("waiting")
			b.clickLane(1, 600)
			b.goTo("21:04")
			b.sameAsCommand("why")
			b.sameTotalAsCommand()
		})
	})
}

func TestATimeThatWasNotSeenIsNotKnown(t *testing.T) {
	for name, c := range map[string]struct{ at, why string }{
		"launches": {"02:45", "no daemon was at work"}, "daemon-down": {"02:35", "no daemon was at work"},
		"rayd": {"01:52", "Ray did not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			byBothCommands(t, simulated(t, name), nil, func(b browser, form string) {
				b.find("head" + enter)
				b.goTo(c.at)
				for _, panel := range []string{"why", "waiting"} {
					b.reads(panel, c.why)
					b.sameAsCommand(panel)
				}
				b.checks(`/not known$/.test(byId("levels").innerText) && !/\d/.test(byId("levels").innerText + byId("tones").innerText)`)
				b.checks(`!byId("waiting").innerText.includes("Nothing is waiting")`)
				b.checks(`!coloursAt("chart", timeScale().x(cursor()) - 9).has(colours.busy)`)
				b.shoot(name + "-" + form)
			})
		})
	}
}

func TestARangeThatBeginsOrEndsInAnOutage(t *testing.T) {
	dir := simulated(t, "launches")
	for _, flags := range [][]string{{"--since", "02:45"}, {"--until", "02:45"}, {"--since", "02:30", "--until", "02:45"}} {
		byBothCommands(t, dir, flags, func(b browser, _ string) {
			b.sameTotalAsCommand()
			b.goTo("02:45")
			b.checks(`byId("time").value === "2026-03-02 02:45:00 UTC"`)
			b.reads("waiting", "no daemon was at work")
			b.reads("levels", "not known")
		})
	}
	file := filepath.Join(t.TempDir(), "none.html")
	for _, flags := range [][]string{{"--since", "02:42", "--until", "02:48"}, {"--since", "2026-03-03"}, {"--until", "2026-03-01"}} {
		_, err := testbed.Try(t, append([]string{"report", "--from", dir, "-o", file}, flags...)...)
		if _, missing := os.Stat(file); err == nil || !strings.Contains(err.Error(), "the log has no records") || missing == nil {
			t.Errorf("%v gave %v", flags, err)
		}
	}
}

func TestWorkAfterAJumpOfTheClockIsDrawn(t *testing.T) {
	byBothCommands(t, simulated(t, "rayd"), nil, func(b browser, _ string) {
		b.find("clock")
		b.click("#found", "2026-03-08 02:10")
		b.reads("events", "the head's clock jumped back by 10m")
		b.goTo("02:12:30")
		b.reads("levels", "in use 16")
		b.checks(`coloursAt("chart", timeScale().x(cursor()) - 4).has(colours.busy)`)
		b.find("task d" + enter)
		b.reads("why", "task d of job 04000000")
		b.reads("why", "--at @")
		b.sameAsCommand("why")
		// The address tells the two times apart.
		b.await(`/node=.*Z~1/.test(location.hash)`)
		b.do(chromedp.Reload())
		b.reads("why", "task d of job 04000000")
	})
}

func TestTheHourThatComesTwice(t *testing.T) {
	t.Setenv("TZ", "America/New_York")
	byBothCommands(t, simulated(t, "clocks-go-back"), nil, func(b browser, form string) {
		for zone, want := range map[string]string{"-04:00": "1 x {CPU: 1}", "-05:00": "2 x {CPU: 1}"} {
			b.goTo("01:25:10 " + zone)
			b.reads("waiting", "At 2026-11-01 01:25:10 "+zone+"\n\n"+want)
			b.sameAsCommand("waiting")
			b.reads("waits", "2026-11-01 01:25:00 "+zone)
		}
		b.checks(`timeTicks(timeScale()).map(({label}) => label).join() === "01:00 -04:00,01:30 -04:00,01:00 -05:00,01:30 -05:00"`)
		b.checks(`timeTicks({from: whole.start - 3 * dayLength, to: whole.end + 4 * dayLength, left: 0, right: 800})
			.map(({at}) => moment(at).slice(8)).join() === "02 00:00:00 -05:00,03 00:00:00 -05:00,04 00:00:00 -05:00,05 00:00:00 -05:00"`)
		b.shoot("clocks-" + form)
	})
}

func TestAnOpenTabNoticesAnotherLogOnItsPort(t *testing.T) {
	first, second := simulated(t, "two-holders"), simulated(t, "launches")
	ui, address := startUI(t, "127.0.0.1:0", "--from", first)
	port := strings.Trim(strings.TrimPrefix(address, "http://"), "/")
	b := openBrowser(t, address)
	b.click("#findings", "job 01000000")
	b.text(`window.earlier = true; ""`)
	ui.Stop(t)
	ui, _ = startUI(t, port, "--from", first)
	b.await("!window.earlier")
	b.reads("why", "actor First")
	b.checks(`byId("notice").hidden`)

	ui.Stop(t)
	startUI(t, port, "--from", second)
	b.reads("notice", "another log, of launches. The tab had shown one of two.")
	b.checks(`view.node === null && byId("cluster").innerText === "launches" && !document.body.innerText.includes("First")`)
}
