//go:build system

package web

import (
	"bytes"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

type browser struct {
	testing.TB
	ctx context.Context
}

// probes collect faults, and read the canvases: the colours in one column, and the texts of one drawing.
const probes = `
	window.faults = [];
	for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
		addEventListener(kind, (e) => faults.push(e.message ?? e.reason ?? e.violatedDirective));
	}
	window.coloursAt = (id, x) => {
		const canvas = byId(id);
		const {data} = canvas.getContext("2d").getImageData(x * canvas.width / canvas.clientWidth, 0, 1, canvas.height);
		const hex = [...data].map((byte) => byte.toString(16).padStart(2, "0")).join("");
		return new Set(hex.match(/.{8}/g).map((pixel) => "#" + pixel.slice(0, 6)));
	};
	window.written = (id) => {
		const [pen, texts] = [byId(id).getContext("2d"), []];
		pen.fillText = (text, x, y) => texts.push({text, x, y, width: pen.measureText(text).width});
		draw();
		delete pen.fillText;
		return texts;
	};
	""`

// openBrowser opens an address. An exception or a breach of the content security policy after that fails the test.
func openBrowser(t testing.TB, address string) browser {
	flags := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(must(exec.LookPath("chromium"))), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), flags...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 800), chromedp.Navigate(address))
	b.text(probes)
	t.Cleanup(func() {
		if faults := b.text(`(window.faults ?? []).join()`); faults != "" {
			t.Error(faults)
		}
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) text(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return text
}

func (b browser) await(condition string) {
	b.Helper()
	// An error may be that of a page which is loading again.
	holds := func() bool {
		result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && result
	}
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\n%s", condition, b.text(`location.hash + "\n" + document.body.innerText`))
		}
	}
}

func (b browser) reads(id, text string) {
	b.Helper()
	b.await(fmt.Sprintf("(e => e?.checkVisibility() && e.innerText.includes(%q))(document.getElementById(%q))", text, id))
}

// settle waits until all that was asked for is drawn.
func (b browser) settle() {
	b.Helper()
	b.await(`typeof whole === "object" && !frame && !document.querySelector("[aria-busy=true]")`)
}

// checks fails at once unless a condition holds on the settled page.
func (b browser) checks(condition string) {
	b.Helper()
	b.settle()
	if b.text("String(Boolean("+condition+"))") != "true" {
		b.Fatalf("not true: %s\n%s", condition, b.text(`location.hash + "\n" + document.body.innerText`))
	}
}

func (b browser) clickAt(point string) {
	b.Helper()
	var x, y float64
	must(fmt.Sscan(b.text(point), &x, &y))
	b.do(chromedp.MouseClickXY(x, y))
	b.settle()
}

// click presses the first button that begins with a text, among those in what a selector finds.
func (b browser) click(within, text string) {
	b.Helper()
	b.settle()
	b.clickAt(fmt.Sprintf(`{
		const button = [...document.querySelectorAll(%q + " button")].find((each) => each.innerText.startsWith(%q));
		button.scrollIntoView({block: "nearest"});
		const {x, y} = button.getBoundingClientRect();
		(x + 5) + " " + (y + 8) }`, within, text))
}

// clickLane clicks a row, some minutes into the history.
func (b browser) clickLane(row int, minutes float64) {
	b.Helper()
	b.settle()
	b.clickAt(fmt.Sprintf(`byId("lanes").scrollIntoView({block: "nearest"});
		timeScale().x(whole.start + %f * 60e3) + " " + (byId("lanes").getBoundingClientRect().top + rows[%d].top + 9)`, minutes, row))
}

// typeInto uses the key that leads to a box. chromedp types that key there even though the page has taken it.
func (b browser) typeInto(key, text string) {
	b.Helper()
	b.text(`document.activeElement.blur(); ""`)
	b.do(chromedp.KeyEvent(key + kb.Backspace + text))
	b.settle()
}

func (b browser) goTo(time string) { b.typeInto("g", time+kb.Enter) }
func (b browser) find(text string) { b.typeInto("/", text) }

// shoot saves a screenshot if TIDELOG_SCREENSHOTS names a folder.
func (b browser) shoot(name string) {
	if folder := os.Getenv("TIDELOG_SCREENSHOTS"); folder != "" {
		b.settle()
		if err := os.WriteFile(filepath.Join(folder, name+".png"), must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o600); err != nil {
			b.Fatal(err)
		}
	}
}

func serve(t testing.TB, options Options, access Access) string {
	testbed.Need(t, "chromium")
	server := httptest.NewServer(must(NewHandler(t.Context(), options, access)))
	t.Cleanup(server.Close)
	return server.URL
}

// inBothForms runs a test on the served page, and on a report opened as a file.
func inBothForms(t *testing.T, options Options, test func(b browser, form string)) {
	var html bytes.Buffer
	path := filepath.Join(t.TempDir(), "incident.html")
	if err := WriteReport(t.Context(), &html, options); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	inBrowsers(t, serve(t, options, Access{}), path, test)
}

func inBrowsers(t *testing.T, address, report string, test func(b browser, form string)) {
	for form, address := range map[string]string{"served": address, "report": "file://" + report} {
		t.Run(form, func(t *testing.T) {
			b := openBrowser(t, address)
			b.settle()
			test(b, form)
		})
	}
}
