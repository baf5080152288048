//go:build system

package web

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestALivePageThroughAnOutageOfRayAndOfTheDaemon(t *testing.T) {
	testbed.Need(t, "chromium", "ray")
	if !testbed.Isolate(t) {
		return
	}
	head, folder := testbed.StartHead(t, testbed.HeadOptions{}), t.TempDir()
	config, file := filepath.Join(folder, "cluster.yaml"), filepath.Join(folder, "incident.html")
	if err := os.WriteFile(config, []byte("provider: {type: readonly}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config, "--ray-address", head.Address, "--metrics-listen", "off"}})
	ui, address := startUI(t, "127.0.0.1:0", "--from", daemon.Options.DataDir)
	b := openBrowser(t, address)
	b.reads("shown", "1 node")
	head.StartDriver(t, "ray.get(ray.remote(num_gpus=1)(lambda: 1).remote())")
	b.reads("waiting", "GPU: 1")
	b.reads("waits", "so far")
	b.reads("follow", "Live")

	daemon.KillGroup()
	b.reads("problem", "The log cannot be read")
	b.reads("follow", "Not current")
	b.reads("levels", "not known")
	b.reads("waiting", "as the log cannot be read")
	b.shoot("daemon-down")
	// A tab that is opened meanwhile gets what had been read.
	b.do(chromedp.Reload())
	b.reads("findings", "as the log cannot be read")
	daemon = testbed.StartDaemon(t, daemon.Options)
	b.reads("follow", "Live")
	b.reads("waiting", "GPU: 1")
	b.checks(`byId("problem").hidden && whole.blinds.some(({why}) => why.endsWith("no daemon was at work"))`)

	head.KillGroup()
	b.reads("waiting", "as Ray did not answer")
	b.reads("levels", "not known")
	b.reads("follow", "Not current")
	b.shoot("ray-down")
	testbed.StartHead(t, testbed.HeadOptions{})
	b.reads("waiting", "Nothing is waiting")
	b.reads("follow", "Live")
	b.reads("shown", "2 nodes")
	b.text(`bringUpTimeline(); ""`)
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	b.reads("why", "tidelog why node-")

	if status := ui.Stop(t); status != 0 {
		t.Errorf("ui ended with status %d", status)
	}
	b.reads("problem", "does not answer")
	testbed.Tidelog(t, "report", "--from", daemon.Options.DataDir, "-o", file)
	b.do(chromedp.Navigate("file://" + file))
	b.reads("tiles", "tidelog could not see the cluster")
	b.text(`jump(cursorAt(whole.blinds.find(({why}) => why.includes("Ray did not answer")).from + 1)); ""`)
	b.sameAsCommand("waiting")
}
