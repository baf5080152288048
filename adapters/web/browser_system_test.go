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

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

type browser struct {
	testing.TB
	ctx context.Context
}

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
	b.text(`window.faults = []; for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
		addEventListener(kind, (e) => faults.push(e.message ?? e.reason ?? e.violatedDirective)); ""`)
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
	for deadline := time.Now().Add(30 * time.Second); b.text("String(Boolean("+condition+"))") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\n%s", condition, b.text(`location.hash + "\n" + document.body.innerText`))
		}
	}
}

func (b browser) reads(id, text string) {
	b.Helper()
	b.await(fmt.Sprintf("byId(%[1]q).checkVisibility() && byId(%[1]q).innerText.includes(%[2]q)", id, text))
}

// clickLane clicks a row, some minutes into the history.
func (b browser) clickLane(row int, minutes float64) {
	b.Helper()
	var x, y float64
	must(fmt.Sscan(b.text(fmt.Sprintf(`timeScale().x(picture.start + %f * 60e3) + " " + (byId("lanes").getBoundingClientRect().top + rows[%d].top + 9)`, minutes, row)), &x, &y))
	b.do(chromedp.MouseClickXY(x, y))
}

// shoot saves a screenshot if TIDELOG_SCREENSHOTS names a folder.
func (b browser) shoot(name string) {
	if folder := os.Getenv("TIDELOG_SCREENSHOTS"); folder != "" {
		b.await(`!frame && !document.querySelector("[aria-busy=true]")`)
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
	for form, address := range map[string]string{"served": serve(t, options, Access{}), "report": "file://" + path} {
		t.Run(form, func(t *testing.T) {
			b := openBrowser(t, address)
			b.reads("levels", "capacity")
			test(b, form)
		})
	}
}
