//go:build bench

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/s3test"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/logstore"
)

var historyStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A history is an archive that testdata/chronicle has written.
type history struct {
	dir    string
	nodes  int
	length time.Duration
}

// chronicle writes a history with a release's own code, as none reads a later format.
func (r release) chronicle(t *testing.T, nodes int, length time.Duration, flags ...string) history {
	const program = "./cmd/chronicle"
	scratch := t.TempDir()
	h, overlay := history{filepath.Join(scratch, "data", "archive"), nodes, length}, filepath.Join(scratch, "overlay.json")
	files := map[string]string{filepath.Join(program, "main.go"): must(filepath.Abs("testdata/chronicle/main.go"))}
	check(t, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": files})), 0o600))
	args := []string{
		"run", "-C", r.source, "-buildvcs=false", "-overlay", overlay, program, "-dir", h.dir,
		"-start", fmt.Sprint(historyStart.Unix()), "-nodes", fmt.Sprint(nodes), "-length", length.String(),
	}
	output, err := exec.CommandContext(t.Context(), "go", append(args, flags...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: writing a history: %v\n%s", r.name, err, output)
	}
	return h
}

func (h history) segments() []string { return must(filepath.Glob(filepath.Join(h.dir, "*.tlog"))) }

// whyAt asks about a living node at a random moment.
func (h history) whyAt(dice *rand.Rand, from string) []string {
	at := time.Duration(dice.Int64N(int64(h.length)))
	node := fmt.Sprintf("i-%017x", int(at/time.Minute)*h.nodes/1000+h.nodes/2)
	return []string{"why", node, "--at", historyStart.Add(at).Format(time.RFC3339), "--from", from}
}

// hasDiagnosis reports whether a release has `why` alone.
func (r release) hasDiagnosis() bool {
	return strings.Contains(string(must(exec.Command(r.binary, "why", "--help").Output())), "--since")
}

// A review has the costs of a query over a whole history.
type review struct{ cold, grown, cached cost }

// review asks with no cache about all but the last segment, then once that has come, and then again.
func (r release) review(t *testing.T, h history, query string) (costs review) {
	ask := func() cost { return r.run(t, query, "--from", h.dir) }
	last, aside := slices.Max(h.segments()), filepath.Join(filepath.Dir(h.dir), "aside")
	check(t, os.Rename(last, aside))
	costs.cold = typical(func() cost {
		check(t, os.RemoveAll(filepath.Join(os.Getenv("XDG_CACHE_HOME"), "tidelog")))
		return ask()
	})
	check(t, os.Rename(aside, last))
	costs.grown, costs.cached = ask(), typical(ask)
	return costs
}

// TestHistory measures the queries that read a whole history, and the one that is to read hardly any of it.
func TestHistory(t *testing.T) {
	all, week := releases(t), time.Duration(setting(t, "HOURS", 24, 7*24))*time.Hour
	if !testbed.Isolate(t) {
		return
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, r := range all {
		t.Run(r.name, func(t *testing.T) {
			long := r.chronicle(t, 1000, week)
			r.compareReviews(t, r.chronicle(t, 1000, week/50), r.chronicle(t, 10_000, week/50))
			// This leaves the long one in the cache.
			r.compareReviews(t, r.chronicle(t, 1000, week/10), long)
			dice, name := rand.New(rand.NewPCG(1, 1)), fmt.Sprintf("%.0f hours of 1000 nodes: %s", week.Hours(), r.name)
			figure("why --at, "+name, "%s", typical(func() cost { return r.run(t, long.whyAt(dice, long.dir)...) }))
			figure("why of a long-gone node, cached, "+name, "%s", typical(func() cost {
				gone := 1 + dice.IntN(int(week/time.Minute)-100)
				return r.run(t, "why", fmt.Sprintf("i-%017x", gone), "--from", long.dir)
			}))
			r.compareMoments(t, week)
		})
	}
}

func (r release) compareReviews(t *testing.T, small, large history) {
	sizes := fmt.Sprintf("%.3g and %.3g hours of %d nodes", small.length.Hours(), large.length.Hours(), large.nodes)
	if small.nodes != large.nodes {
		sizes = fmt.Sprintf("%d and %d nodes for %.3g hours", small.nodes, large.nodes, large.length.Hours())
	}
	for _, query := range []string{"audit", "why"} {
		if query == "why" && !r.hasDiagnosis() {
			continue
		}
		a, b := r.review(t, small, query), r.review(t, large, query)
		row := func(how string, a, b cost) {
			figure(fmt.Sprintf("%s %s, %s: %s", query, how, sizes, r.name), "%s; %s; %.1f times the CPU",
				a, b, float64(b.cpu)/float64(a.cpu))
		}
		row("with no cache", a.cold, b.cold)
		row("a checkpoint later", a.grown, b.grown)
		row("from the cache", a.cached, b.cached)
	}
}

// compareMoments measures `why --at` in a week and in a year. They have as many segments as those of 1,000 nodes, but
// only 10 nodes and a commit a minute, which makes any cost of the length stand out more.
func (r release) compareMoments(t *testing.T, week time.Duration) {
	thin := []string{"-interval", "1m", "-segment", "765s"}
	pair := [2]history{r.chronicle(t, 10, week, thin...), r.chronicle(t, 10, 52*week, thin...)}
	row := func(where string, runs int, from func(history) string, requests func() int64) {
		var costs [2][]cost
		var counts [2]int64
		dice := rand.New(rand.NewPCG(1, 1))
		// The two take turns, so that the machine's load weighs on both alike.
		for i := range 2 * runs {
			h := pair[i%2]
			costs[i%2] = append(costs[i%2], r.run(t, h.whyAt(dice, from(h))...))
			counts[i%2] += requests()
		}
		var texts []string
		for i, each := range costs {
			slices.SortFunc(each, func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
			texts = append(texts, each[runs/2].String())
			if counts[i] > 0 {
				texts[i] += fmt.Sprintf(", %d requests", counts[i]/int64(runs))
			}
		}
		figure(fmt.Sprintf("why --at %s, %d and %d segments: %s", where, len(pair[0].segments()), len(pair[1].segments()), r.name),
			"%s", strings.Join(texts, "; "))
	}
	none := func() int64 { return 0 }
	row("in a folder", 51, func(h history) string { return h.dir }, none)

	root := filepath.Dir(t.TempDir())
	bucket := s3test.Serve(t, root)
	inBucket := func(h history) string { return "s3://logs/" + must(filepath.Rel(root, h.dir)) }
	row("in S3", 5, inBucket, func() int64 { return bucket.Requests.Swap(0) })

	// Only this tree's log store is at hand to make a data directory.
	if r.source == testbed.Root(t) {
		for _, h := range pair {
			store := must(logstore.Open(t.Context(), logstore.Options{DataDir: filepath.Dir(h.dir), Cluster: "bench"}))
			check(t, store.Close())
		}
		row("in a data directory", 51, func(h history) string { return filepath.Dir(h.dir) }, none)
	}
}
