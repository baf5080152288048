//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// metricsAddress is free, as a trial has a network of its own.
const metricsAddress = "127.0.0.1:44217"

// A trial is one release's daemon, beside a stand-in GCS, at one size.
type trial struct {
	*testing.T
	release release
	size    int
	title   string
	gcs     *fakegcs.Server
	dataDir string
	args    []string
	daemon  *testbed.Process
}

// tryTwoSizes runs a trial of each release at a size and at ten times that. An error is a failure of this tree, and
// a figure of the other release. The title has a %d for the size.
func tryTwoSizes(t *testing.T, title string, size int, measure func(*trial) error) {
	for i, r := range releases(t) {
		for _, size := range []int{size, 10 * size} {
			t.Run(fmt.Sprintf("%s/%d", r.name, size), func(t *testing.T) {
				c := &trial{
					T: t, release: r, size: size, title: fmt.Sprintf(title, size),
					gcs: fakegcs.Start(t), dataDir: filepath.Join(t.TempDir(), "data"),
				}
				c.gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1"})
				switch err := measure(c); {
				case err != nil && i == 0:
					t.Error(err)
				case err != nil:
					c.figure("cannot cope", "%.300s", err)
				}
			})
		}
	}
}

func (c *trial) figure(what, format string, args ...any) {
	figure(fmt.Sprintf("%s, %s: %s", c.title, what, c.release.name), format, args...)
}

// start starts the daemon. Without arguments it has those of the last time.
func (c *trial) start(args ...string) {
	if len(args) > 0 {
		c.args = append([]string{
			"run", "--data-dir", c.dataDir, "--ray-address", c.gcs.Address, "--metrics-listen", metricsAddress,
		}, args...)
	}
	c.daemon = testbed.Start(c, exec.Command(c.release.binary, c.args...))
}

// await returns how long it took until the condition held.
func (c *trial) await(what string, condition func() bool) (time.Duration, error) {
	began := time.Now()
	for !condition() {
		output := c.daemon.Output
		switch {
		case c.daemon.Exited():
			return 0, fmt.Errorf("the daemon ended before %s: %s", what, lastLine(output()))
		case time.Since(began) > testbed.Patience:
			return 0, fmt.Errorf("%s passed without %s; the daemon last said %s", testbed.Patience, what, lastLine(output()))
		}
		time.Sleep(200 * time.Millisecond)
	}
	return time.Since(began).Round(100 * time.Millisecond), nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// awaitWorkers waits until the daemon's nodes are the head and so many running workers, and its views are fresh.
func (c *trial) awaitWorkers(workers int) (time.Duration, error) {
	return c.await(fmt.Sprint(workers, " running workers"), func() bool {
		m := scrape()
		unsettled := m.sum(`tidelog_kept_nodes{reason="unmanaged"`) + m.sum(`tidelog_kept_nodes{reason="stale_view"`)
		return m.fresh() && unsettled == 0 &&
			m.sum("tidelog_nodes{") == float64(workers+1) && m.sum(`tidelog_nodes{state="running"`) == float64(workers+1)
	})
}

// ask times a query of the daemon.
func (c *trial) ask(args ...string) (string, time.Duration, error) {
	began := time.Now()
	output, err := exec.Command(c.release.binary, append(args, "--from", c.dataDir)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("tidelog %s: %w: %s", args[0], err, lastLine(string(output)))
	}
	return string(output), time.Since(began).Round(10 * time.Millisecond), err
}

func (c *trial) peak() float64 { return memory(c.daemon.PID(), "VmHWM") }

// exposition is the text of /metrics, or "" if there is no answer.
type exposition string

func scrape() exposition {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get("http://" + metricsAddress + "/metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return exposition(text)
}

// sum adds up the series that begin with a text.
func (e exposition) sum(prefix string) (total float64) {
	for line := range strings.Lines(string(e)) {
		if strings.HasPrefix(line, prefix) {
			total += must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))
		}
	}
	return total
}

func (e exposition) fresh() bool { return e.sum("tidelog_view_fresh{") == 2 }
