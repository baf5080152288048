//go:build system

package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidelog/tidelog/replay/sim"
)

var largeLog = sync.OnceValue(func() *sim.Log { return simulate(largeStory) })

func TestTheStuckNodeIsFirstAmongTenThousand(t *testing.T) {
	inBothForms(t, optionsFor(largeLog()), func(b browser, form string) {
		b.reads("shown", "10,001 nodes")
		b.clickLane(1, 3)
		b.reads("why", "actor Cache")
		b.shoot("large-" + form)
		b.checks("rows.length === 16")
		b.do(chromedp.KeyEvent(kb.ArrowUp + enter))
		b.checks("rows.length === 1010")
		b.click("#tones", "held by ended job")
		b.reads("shown", "1 of 10,001 nodes")
	})
}

func BenchmarkTenThousandNodes(t *testing.B) {
	options := optionsFor(largeLog())
	runtime.GC()
	began := time.Now()
	address := serve(t, options, Access{})
	read := time.Since(began)
	b := openBrowser(t, address)
	b.reads("levels", "capacity")
	shown := must(strconv.ParseFloat(b.text("String(performance.now())"), 64))
	b.text(`openings.set("cpu", "all").set("gpu", "all"); arrangeRows(); bringUpTimeline(); ""`)
	const frames = 20
	for t.Loop() {
		// Reading a pixel back makes the browser finish its drawing.
		b.text(fmt.Sprintf(`for (let i = 0; i < %d; i++) { view.from = picture.start + i * 1000; draw();
			byId("lane-canvas").getContext("2d").getImageData(0, 0, 1, 1) }; ""`, frames))
	}
	t.ReportMetric(t.Elapsed().Seconds()*1000/float64(t.N*frames), "ms/zoom")
	t.ReportMetric(read.Seconds()*1000, "ms/read")
	t.ReportMetric(shown, "ms/load")
	b.settle()
	began = time.Now()
	b.clickLane(1, 3)
	b.reads("why", "actor Cache")
	t.ReportMetric(time.Since(began).Seconds()*1000, "ms/why")
	response, err := http.Get(address + "/api/overview")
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
