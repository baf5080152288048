//go:build system

package web

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidelog/tidelog/projections"
)

const enter = kb.Enter

func story(name string) Options { return optionsFor(simulateFile("testdata/" + name + ".yaml")) }

func TestTheFirstScreenHasTheAnswer(t *testing.T) {
	inBothForms(t, story("teams"), func(b browser, form string) {
		b.shoot("first-" + form)
		for id, texts := range map[string][]string{
			"tiles": {"$45.40", "$3.33 (7%)", "1 open"}, "bills": {"a100\n$28.95", "vision\n$26.53"},
			"findings": {"Open\njob build-index (team search) has ended", `ray.kill(ray.get_actor("Index"))`},
			"glossary": {"A node-hour is"},
		} {
			for _, text := range texts {
				b.reads(id, text)
			}
			b.checks(fmt.Sprintf("byId(%q).getBoundingClientRect().bottom < innerHeight", id))
		}
		b.checks(`byId("resource").value === "GPU" && document.querySelector(".finding").matches(".open")`)

		b.click("#findings", "node type a100")
		b.reads("waiting", "1 x {GPU: 8} of job finetune-7b")
		b.click("#jobs", "finetune-7b")
		b.reads("shown", "1 of 24 nodes")
		b.reads("rates", "a100 $32.77/h")
		b.text(`change({by: "team"}); ""`)
		b.reads("rates", "vision $32.77/h")
		b.click("#closed", "i-")
		b.reads("why", "closed to new work")
		b.reads("tones", "closed to new work\n1")
		b.click("#waits", "44 x {CPU: 4}")
		b.reads("levels", "demand 176")
		b.reads("waiting", "of job nightly-etl (team data) has waited")
		b.click("#findings", "job build-index")
		b.reads("why", `actor Index (detached)`)
		b.shoot("finding-" + form)
	})
}

func TestAServeApplicationHasItsRowAmongTheJobs(t *testing.T) {
	serving := `{node_types: {c: {resources: {CPU: 1}, price_per_hour: 6}, g: {resources: {GPU: 1}, price_per_hour: 60}}, story: [
		{at: 0s, submit: {name: Replica, kind: actor, app: chat, resources: {GPU: 1}, job_ends: 1m}},
		{at: 0s, submit: {name: etl, job: nightly, resources: {CPU: 1}, runs: 2m}}, {at: 10m}]}`
	inBothForms(t, optionsFor(simulate(serving)), func(b browser, _ string) {
		b.checks(`/^Serve app chat\s+\$9\.\d\d$/.test(document.querySelector("#jobs tbody tr").innerText)`)
		b.click("#jobs", "Serve app chat")
		b.checks(`rows.length === 2 && rows[1].lane.type === "g" && shownSeries().name === "GPU"`)
		b.click("#jobs", "nightly")
		b.checks(`rows.length === 2 && rows[1].lane.type === "c" && shownSeries().name === "CPU"`)
	})
}

func TestAPrintIsLightAndHasTheListsWhole(t *testing.T) {
	inBothForms(t, story("launches"), func(b browser, _ string) {
		b.do(chromedp.KeyEvent("t"))
		b.text(`lengths.set("waits", 2); render(); matchMedia("print").addEventListener("change", () => {
			if (printing) window.paper = {text: document.body.innerText, theme: document.documentElement.dataset.theme, chart: coloursAt("chart", timeScale().x(whole.start + 7 * minute)).has(colours.busy)} }); change({resource: "CPU"}); ""`)
		b.reads("waits", "more")
		if pdf := must(chromedp.Run(b.ctx, chromedp.PrintToPDF())); !bytes.HasPrefix(pdf, []byte("%PDF")) {
			b.Errorf("got %.20q", pdf)
		}
		b.checks(`paper.theme === "light" && paper.chart && paper.text.includes("{TPU: 4}") && !/Copy|Show \d+ more|Why this node/.test(paper.text)`)
		b.checks(`document.documentElement.dataset.theme === "dark"`)
	})
}

func TestAClickExplainsTheStuckNodeAndAReloadKeepsItAndTheTheme(t *testing.T) {
	inBothForms(t, optionsFor(simulateFile(stuckNodes)), func(b browser, form string) {
		b.clickLane(1, 40.2)
		b.reads("why", "actor Cache (detached) of job 01000000, which ended 28m ago")
		b.await(`/node=\d+&at=2026-03-0/.test(location.hash)`)
		b.do(chromedp.KeyEvent("t"), chromedp.Reload())
		b.reads("why", "which ended 28m ago")
		b.checks(`document.documentElement.dataset.theme === "dark"`)

		b.clickLane(2, 4)
		b.reads("why", "has been in step worker_setup_commands[0]")
		b.reads("waiting", "x {CPU: 1} of job 02000000 has waited")
		b.shoot("dark-" + form)
		b.click("#findings", "and 10 more")
		b.reads("shown", "13 of 31 nodes")
		b.click("#narrowing", "Show all nodes")
		b.checks(`byId("shown").innerText === "31 nodes"`)
	})
}

func TestALinkUnderAFindingLeadsToItsOwnHolder(t *testing.T) {
	inBothForms(t, story("two-holders"), func(b browser, _ string) {
		for card, actor := range []string{"Second", "First"} {
			b.click(fmt.Sprintf(".finding:nth-of-type(%d) dd", card+1), "i-")
			b.checks(fmt.Sprintf(`byId("why").querySelector("dd").innerText.startsWith("actor %s")`, actor))
		}
	})
}

func TestBackUndoesALink(t *testing.T) {
	inBothForms(t, story("many"), func(b browser, _ string) {
		b.clickLane(2, 12)
		b.do(chromedp.KeyEvent("++"))
		earlier := b.text("JSON.stringify(view)")
		b.click("#findings", "job 03000000")
		later := b.text("JSON.stringify(view)")
		for _, step := range [][2]string{{"back", earlier}, {"forward", later}} {
			b.text("history." + step[0] + `(); ""`)
			b.await(fmt.Sprintf("JSON.stringify(view) === %q", step[1]))
			b.checks(`byId("why").innerText.includes(pickedLane().name)`)
		}
		b.click("#timeline", "+")
		b.text(`history.back(); ""`)
		b.await(fmt.Sprintf("JSON.stringify(view) === %q", later))
		if earlier == later || !strings.Contains(earlier, `"from":`) {
			b.Errorf("from %s to %s", earlier, later)
		}
	})
}

func TestSearchFindsWhatThePageShows(t *testing.T) {
	inBothForms(t, story("teams"), func(b browser, _ string) {
		for words, want := range map[string]string{
			"Index": "1 of", "actor index": "1 of", "finetune-7b": "1 of", "team search": "5 of", "held_by_ended_job": "1 of",
			"held by ended job": "1 of", "closed to new work": "1 of", "patching": "1 of", "removed: operator": "1 of", "tokenize": "11 of",
		} {
			b.find(words)
			b.checks(fmt.Sprintf(`byId("shown").innerText.startsWith(%q)`, want))
		}
		for words, want := range map[string]string{"type_fails": "node type a100 has failed", "upscaling_speed": "44 x {CPU: 4}", "vision": "job\nfinetune-7b"} {
			b.find(words)
			b.reads("found", want)
		}
		for _, address := range []string{"10.0.0.1", "node:10.0.0.1", "ip-10-0-0-1", "10.0.0.1:6379"} {
			b.find(address + enter)
			b.checks(fmt.Sprintf(`rows[0].group.name === "exact match" && rows[1].lane === pickedLane() && pickedLane().ip === bareAddress(%q) && rows.length > 3`, address))
		}
	})
}

func TestTheKeyboardIsEnough(t *testing.T) {
	inBothForms(t, optionsFor(simulateFile(stuckNodes)), func(b browser, _ string) {
		b.do(chromedp.Focus("#lanes"), chromedp.KeyEvent(kb.ArrowDown))
		b.reads("why", "was removed: operator")
		b.do(chromedp.KeyEvent(kb.Home + "]]"))
		b.reads("why", "is kept: starting")
		b.do(chromedp.KeyEvent(enter))
		b.checks(`rows.length === 33 && rows[1].lane === pickedLane()`)
		b.do(chromedp.KeyEvent(kb.ArrowUp + enter))
		b.checks("rows.length === 3")
		b.do(chromedp.KeyEvent(enter))
		b.find("removed: not_needed" + enter)
		b.reads("shown", "13 of 31 nodes")
		b.do(chromedp.KeyEvent(kb.Escape + "?"))
		b.checks(`rows.length === 33 && byId("help").open`)
	})
}

func TestEnterOnAnEventKeepsTheFocus(t *testing.T) {
	inBothForms(t, story("launches"), func(b browser, _ string) {
		b.do(chromedp.KeyEvent("g" + kb.Tab))
		b.checks(`document.activeElement.id === "zoom-out"`)
		b.goTo("2026-02-30 02:06")
		b.checks(`byId("time").validationMessage.startsWith("Write a time such as")`)
		b.goTo("02:06")
		for _, end := range []int{0, -1, -1} {
			event := b.text(fmt.Sprintf(`[...byId("events").querySelectorAll(".link")].at(%d).focus(); document.activeElement.parentNode.innerText`, end))
			b.do(chromedp.KeyEvent(enter))
			b.checks(fmt.Sprintf(`document.activeElement.parentNode.innerText === %q && byId("time").value === document.activeElement.innerText`, event))
		}
	})
}

func TestANarrowScreen(t *testing.T) {
	inBothForms(t, story("long-names"), func(b browser, form string) {
		b.do(chromedp.EmulateViewport(390, 800))
		b.await("timeScale().width < 390")
		b.shoot("narrow-" + form)
		b.checks(`document.documentElement.scrollWidth <= innerWidth`)
		b.checks(`(labels => labels.length > 2 && labels.every(({x, width}, i) => x + width <= (labels[i + 1]?.x ?? 390)))(written("chart").filter(({y}) => y > marksTop() + 4 * markHeight))`)
		b.checks(`["spot", "ondemand"].every((type) => written("lane-canvas").some(({text}) => text === "ray.worker.gpu_a10g_" + type))`)
		b.checks(`(pen => fitted(pen, "raycluster-workers-gpu-worker-x7k2p", 80) !== fitted(pen, "raycluster-workers-gpu-worker-q9z4m", 80))(penOf(element("canvas")))`)
		b.clickLane(3, 20)
		b.reads("why", "is kept: requested_resources")
		b.checks(`(lead => lead.bottom < innerHeight && lead.top > byId("lanes").getBoundingClientRect().top + rows[4].top)(document.querySelector("#why .lead").getBoundingClientRect())`)
		b.shoot("narrow-answer-" + form)
	})
}

func TestAShortBurstShowsInANarrowHeading(t *testing.T) {
	bursts := `{node_types: {w: {resources: {CPU: 1}, max_workers: 3}}, settings: {idle_timeout_minutes: 0.1}, story: [
		{at: 0s, submit: {resources: {CPU: 1}, count: 3, runs: 5s}}, {at: 2m, fault: {kind: daemon_stops, for: 100h}},
		{at: 101h, submit: {resources: {CPU: 1}, count: 2, runs: 5s}}, {at: 101h2m, fault: {kind: daemon_stops, for: 100h}}, {at: 202h}]}`
	inBothForms(t, optionsFor(simulate(bursts)), func(b browser, _ string) {
		b.do(chromedp.EmulateViewport(390, 800))
		b.await("timeScale().width < 390")
		b.checks(`censusOf(rows[0].group, timeScale()).map(sum).filter(Boolean).map(Math.round).join() === "3,2"`)
	})
}

func TestNamesStayText(t *testing.T) {
	inBothForms(t, optionsFor(simulate(markupStory)), func(b browser, _ string) {
		b.clickLane(1, 4)
		for _, id := range []string{"cluster", "findings", "bills", "jobs", "waits", "events", "resource", "rates"} {
			b.reads(id, markup)
		}
		b.checks(fmt.Sprintf(`byId("why").querySelector("dd").textContent.split(%q).length === 4`, markup))
		b.checks(`!document.querySelector("img")`)
	})
}

func TestAnEmptyPageFillsAsTheLogGrows(t *testing.T) {
	log := &growing{Log: simulateFile("../../cmd/tidelog/testdata/scenarios/setup-always-fails.yaml")}
	b := openBrowser(t, serve(t, optionsFor(log), Access{Token: "secret"})+"/?token=secret")
	b.reads("empty", "tidelog simulate stuck-nodes")
	b.await(`location.search === ""`)
	for _, last := range []int{1, len(log.Records)} {
		log.last.Store(uint64(last))
		b.await(fmt.Sprintf(`summary?.flags.at(-1) === "@%d" && !frame && cursor() === whole.end`, last))
	}
	b.do(chromedp.Focus("#lanes"), chromedp.KeyEvent(kb.Home+".."))
	b.reads("events", "✖")
	b.do(chromedp.KeyEvent(kb.End))
	b.find("removed: setup_failed" + enter)
	b.reads("why", "was removed: setup_failed")
}

func TestAPartThatIsReadInDetailIsNoDeadEnd(t *testing.T) {
	options := optionsFor(simulateFile("../../cmd/tidelog/testdata/scenarios/setup-always-fails.yaml"))
	options.budget = projections.FullPageBudget()
	options.budget.EndedLanes = 8
	b := openBrowser(t, serve(t, options, Access{}))
	mouse := func(kind input.DispatchMouseEventType, x float64) chromedp.Action[chromedp.Void] {
		return chromedp.MouseEvent(kind, x, 230, chromedp.ButtonLeft, chromedp.ClickCount(1))
	}
	for _, leave := range []func(){
		func() { b.click("#timeline", "All") },
		func() { b.click("#findings", "") },
		func() { b.click("#timeline", "Back to the whole") },
		func() { b.do(chromedp.KeyEvent(kb.End)) },
		func() { b.text(`history.back(); ""`) },
	} {
		b.reads("coarse", "shortest-lived nodes are left out")
		b.text(`jump(defaults); bringUpTimeline(); ""`)
		b.do(mouse("mousePressed", 400), mouse("mouseMoved", 480), mouse("mouseReleased", 480))
		b.click("#timeline", "Read this part in detail")
		b.reads("coarse", "one part of the history")
		b.await(`location.hash.includes("detail=yes")`)
		b.do(chromedp.Reload())
		b.reads("coarse", "one part of the history")
		b.checks("picture.dropped.lanes === 0 && picture.lanes.some((lane) => !whole.lanes.some((kept) => kept.id === lane.id))")
		leave()
		b.await("picture === whole")
	}
}

func TestAReportSaysWhereItHasNoAnswer(t *testing.T) {
	options := story("launches")
	options.budget = projections.FullPageBudget()
	options.budget.Phases = 4
	inBothForms(t, options, func(b browser, form string) {
		b.goTo("02:05:20")
		b.reads("waiting", "x {CPU: 1} of job 02000000")
		b.checks(fmt.Sprintf(`byId("waiting").innerText.includes("no answer for this moment") === %t`, form == "report"))
		b.reads("waiting", "tidelog why --pending --at '2026-03-02 02:05:20 UTC'")
	})
}
