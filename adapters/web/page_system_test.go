//go:build system

package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// find goes to the search box. chromedp types the slash there even though the page has taken the key.
const find = "/" + kb.Backspace

func TestAClickExplainsTheStuckNodeAndTheAddressKeepsIt(t *testing.T) {
	inBothForms(t, optionsFor(simulateFile(stuckNodes)), func(b browser, form string) {
		b.reads("audit", "held_by_ended_job")
		b.clickLane(1, 40.2)
		b.reads("why", "actor Cache (detached) of job 01000000, which ended 28m ago")
		b.await(`/node=\d+&at=2026-03-0/.test(location.hash)`)
		b.shoot("stuck-" + form)
		b.do(chromedp.Reload())
		b.reads("why", "which ended 28m ago")

		b.clickLane(2, 4)
		b.reads("why", "has been in step worker_setup_commands[0]")
		b.reads("waiting", "x {CPU: 1} of job 02000000 has waited")
		b.do(chromedp.KeyEvent("t++"))
		b.await(`location.hash.includes("from=") && document.documentElement.dataset.theme === "dark"`)
		b.shoot("dark-" + form)
	})
}

func TestTheKeyboardIsEnough(t *testing.T) {
	inBothForms(t, optionsFor(simulateFile(stuckNodes)), func(b browser, _ string) {
		b.do(chromedp.KeyEvent(kb.ArrowDown))
		b.reads("why", "was removed: operator")
		b.do(chromedp.KeyEvent(kb.Home + "]]"))
		b.reads("why", "is kept: starting")
		b.do(chromedp.KeyEvent(kb.ArrowUp + kb.Enter))
		b.await("rows.length === 3")
		b.do(chromedp.KeyEvent(kb.Enter + find + "not_needed" + kb.Enter))
		b.reads("shown", "13 of 31 nodes")
		b.do(chromedp.KeyEvent(kb.Escape + "?"))
		b.await(`rows.length === 33 && byId("help").open`)
	})
}

func TestNamesStayText(t *testing.T) {
	inBothForms(t, optionsFor(simulate(markupStory)), func(b browser, _ string) {
		b.clickLane(1, 4)
		for _, id := range []string{"cluster", "why", "audit", "events", "resource"} {
			b.reads(id, markup)
		}
		b.await(`!document.querySelector("img")`)
	})
}

func TestAnEmptyPageFillsAsTheLogGrows(t *testing.T) {
	log := &growing{Log: simulateFile("../../cmd/tidelog/testdata/scenarios/setup-always-fails.yaml")}
	options := optionsFor(log)
	options.Live = true
	b := openBrowser(t, serve(t, options, Access{Token: "secret"})+"/?token=secret")
	b.reads("empty", "tidelog simulate stuck-nodes")
	b.await(`location.search === ""`)
	b.shoot("empty")
	for _, last := range []int{1, len(log.Records)} {
		log.last.Store(uint64(last))
		b.await(fmt.Sprintf("picture.seq === %d && !frame && cursor() === picture.end", last))
	}
	b.do(chromedp.KeyEvent(kb.Home + ".."))
	b.reads("events", "✖")
	b.do(chromedp.KeyEvent(kb.End + find + "setup_failed" + kb.Enter))
	b.reads("why", "was removed: setup_failed")
	b.shoot("failures")
}

func TestAPartOfACoarseHistoryIsReadInDetail(t *testing.T) {
	defer func(usual budget) { pageBudget = usual }(pageBudget)
	pageBudget.endedLanes = 8
	b := openBrowser(t, serve(t, optionsFor(simulateFile("../../cmd/tidelog/testdata/scenarios/setup-always-fails.yaml")), Access{}))
	b.reads("coarse", "shortest-lived nodes are left out")
	mouse := func(kind input.DispatchMouseEventType, x float64) chromedp.Action[chromedp.Void] {
		return chromedp.MouseEvent(kind, x, 150, chromedp.ButtonLeft, chromedp.ClickCount(1))
	}
	b.do(mouse("mousePressed", 400), mouse("mouseMoved", 480), mouse("mouseReleased", 480))
	b.await(`location.hash.includes("from=") && !byId("detail").hidden`)
	b.do(chromedp.Click("#detail"))
	b.reads("coarse", "one part of the history")
	b.await("picture.dropped === 0 && picture.lanes.some((lane) => !whole.lanes.some((kept) => kept.id === lane.id))")
	b.do(chromedp.Click("#detail"))
	b.reads("coarse", "are left out")
}

func TestTheStuckNodeIsFirstAmongTenThousand(t *testing.T) {
	inBothForms(t, optionsFor(simulate(largeStory)), func(b browser, form string) {
		b.reads("shown", "10,001 nodes")
		b.clickLane(1, 3)
		b.reads("why", "actor Cache")
		b.shoot("large-" + form)
		b.await("rows.length === 16")
		b.do(chromedp.KeyEvent(kb.ArrowUp + kb.Enter))
		b.await("rows.length === 1010")
		b.do(chromedp.Click(`[data-tone="leftover"]`))
		b.reads("shown", "1 of 10,001 nodes")
	})
}

func BenchmarkTenThousandNodes(t *testing.B) {
	options := optionsFor(simulate(largeStory))
	began := time.Now()
	address := serve(t, options, Access{})
	read := time.Since(began)
	b := openBrowser(t, address)
	b.reads("levels", "capacity")
	shown := must(strconv.ParseFloat(b.text("String(performance.now())"), 64))
	b.text(`openings.set("cpu", "all").set("gpu", "all"); arrangeRows(); ""`)
	const frames = 20
	for t.Loop() {
		// Reading a pixel back makes the browser finish its drawing.
		b.text(fmt.Sprintf(`for (let i = 0; i < %d; i++) { view.from = picture.start + i * 1000; draw();
			byId("lane-canvas").getContext("2d").getImageData(0, 0, 1, 1) }; ""`, frames))
	}
	t.ReportMetric(t.Elapsed().Seconds()*1000/float64(t.N*frames), "ms/zoom")
	t.ReportMetric(read.Seconds()*1000, "ms/read")
	t.ReportMetric(shown, "ms/load")
	b.await(`!document.querySelector("[aria-busy=true]")`)
	began = time.Now()
	b.clickLane(1, 3)
	b.reads("why", "actor Cache")
	t.ReportMetric(time.Since(began).Seconds()*1000, "ms/why")
	response, err := http.Get(address + "/api/picture")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	t.ReportMetric(float64(must(io.Copy(io.Discard, response.Body)))/1e6, "MB/picture")
	var html bytes.Buffer
	if err := WriteReport(t.Context(), &html, options); err != nil {
		t.Fatal(err)
	}
	t.ReportMetric(float64(html.Len())/1e6, "MB/report")
}
