//go:build system

package web

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestTheCommandsFollowADaemonThroughARestart(t *testing.T) {
	testbed.Need(t, "chromium")
	gcs, folder := fakegcs.Start(t), t.TempDir()
	gcs.SetNode(fakegcs.Node{Head: true})
	config, file := filepath.Join(folder, "cluster.yaml"), filepath.Join(folder, "incident.html")
	if err := os.WriteFile(config, []byte("provider: {type: readonly}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config, "--ray-address", gcs.Address, "--metrics-listen", "off"}})
	ui := testbed.Start(t, exec.Command(testbed.Binary(t), "ui", "--from", daemon.Options.DataDir, "--listen", "127.0.0.1:0"))
	ui.WaitFor(t, "Ctrl-C")
	b := openBrowser(t, regexp.MustCompile(`http://\S+`).FindString(ui.Output()))
	b.reads("shown", "1 node")
	gcs.Populate("worker", 3)
	b.reads("shown", "4 nodes")

	daemon.Stop(t)
	b.await(`!byId("problem").hidden`)
	b.shoot("stopped")
	gcs.Populate("worker", 2)
	testbed.StartDaemon(t, daemon.Options)
	b.reads("shown", "6 nodes")
	b.await(`byId("problem").hidden`)
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	b.reads("why", "is kept")
	if status := ui.Stop(t); status != 0 {
		t.Errorf("ui ended with status %d", status)
	}
	b.reads("problem", "does not answer")

	testbed.Tidelog(t, "report", "--from", daemon.Options.DataDir, "-o", file)
	b.do(chromedp.Navigate("file://" + file))
	b.reads("shown", "6 nodes")
}
