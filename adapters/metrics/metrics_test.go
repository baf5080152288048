package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
)

// A daemon folds events into a real state and tells the metrics, on a clock of the test's.
type daemon struct {
	*Metrics
	t       testing.TB
	state   *aggregate.State
	seq     events.Seq
	elapsed time.Duration
	hung    error
}

var workerResources = events.ResourcesOf(map[string]float64{events.CPU: 4, events.GPU: 1})

func newDaemon(t testing.TB) *daemon {
	d := &daemon{t: t, state: aggregate.New()}
	d.Metrics = New(Options{
		Version: "1.2.3", Hung: func() error { return d.hung },
		Now: func() time.Time { return time.Unix(1e9, 0).Add(d.elapsed) },
	})
	return d
}

// running returns a daemon with fresh views of a cluster that has only its head, node 1.
func running(t testing.TB) *daemon {
	d, policy := newDaemon(t), events.DefaultPolicy()
	policy.Cluster, policy.Provider = "research", "aws"
	policy.Types = []events.NodeType{{Name: "gpu", Resources: workerResources}, {Name: "head"}}
	d.step(0, &events.DaemonStarted{}, &events.ConfigChanged{Policy: policy}, &events.RayClusterChanged{ClusterID: "a", Session: "s"},
		&events.ViewSeen{View: events.ViewRay}, &events.ViewSeen{View: events.ViewProvider},
		&events.RayJoined{Node: 1, Life: events.Life{RayID: "h", Type: "head", Head: true, Total: events.ResourcesOf(map[string]float64{events.CPU: 2})}},
		&events.NodeVerdict{Node: 1, Reasons: events.KeepHead})
	return d
}

func (d *daemon) step(after time.Duration, happened ...events.Event) {
	d.seq++
	d.elapsed += after
	d.state.Fold(events.Commit{Header: events.Header{Seq: d.seq, Time: d.elapsed}, Events: happened})
	d.Observe(dispatch.Step{State: d.state, Events: happened, Thinking: 2 * time.Millisecond, Appending: 20 * time.Millisecond})
}

func (d *daemon) get(path string) (int, string) {
	recorder := httptest.NewRecorder()
	d.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

// shows checks that a scrape has these lines.
func (d *daemon) shows(lines ...string) {
	d.t.Helper()
	_, scrape := d.get("/metrics")
	for _, line := range lines {
		if !strings.Contains(scrape, "\n"+line+"\n") {
			name := line[:strings.IndexAny(line, "{ ")]
			d.t.Errorf("want %s\n got %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(scrape, -1))
		}
	}
}

func (d *daemon) answers(path string, wantCode int, wantBody string) {
	d.t.Helper()
	if code, body := d.get(path); code != wantCode || strings.TrimSpace(body) != wantBody {
		d.t.Errorf("%s gives %d %q, want %d %q", path, code, body, wantCode, wantBody)
	}
}

var launchID = events.UUID{1}

func granted(node events.NodeID, state events.InstanceState) *events.InstanceSeen {
	return &events.InstanceSeen{Node: node, Instance: events.Instance{
		ID: fmt.Sprint("i-", node), Type: "gpu", Role: events.RoleWorker, State: state, Launch: launchID,
	}}
}

func joined(node events.NodeID) *events.RayJoined {
	return &events.RayJoined{Node: node, Life: events.Life{RayID: fmt.Sprint("r", node), Total: workerResources}}
}

func TestTheLifeOfALaunchUnderRaysNames(t *testing.T) {
	d := running(t)
	d.step(time.Second, &events.Launch{ID: launchID, Type: "gpu", First: 2, Count: 3})
	d.shows(
		`autoscaler_pending_nodes{NodeType="gpu",SessionName="s"} 3`,
		`autoscaler_pending_resources{SessionName="s",resource="CPU"} 12`,
		`autoscaler_active_nodes{NodeType="head",SessionName="s"} 1`,
		`autoscaler_active_nodes{NodeType="gpu",SessionName="s"} 0`,
		`autoscaler_running_workers_nodes{SessionName="s"} 0`,
		`tidelog_nodes{state="requested"} 3`,
	)

	d.step(7*time.Second, granted(2, events.InstancePending), granted(2, events.InstanceRunning), granted(3, events.InstancePending),
		&events.LaunchSucceeded{Launch: launchID, Granted: 2})
	d.step(time.Second, granted(3, events.InstanceRunning),
		&events.Update{ID: events.UUID{2}, Node: 2, Mode: events.UpdateSetup}, &events.Update{ID: events.UUID{3}, Node: 3, Mode: events.UpdateSetup})
	d.shows(
		`autoscaler_started_nodes_total{SessionName="s"} 2`,
		`autoscaler_failed_create_nodes_total{SessionName="s"} 1`,
		`autoscaler_worker_create_node_time_seconds_bucket{SessionName="s",le="5"} 0`,
		`autoscaler_worker_create_node_time_seconds_bucket{SessionName="s",le="10"} 2`,
		`autoscaler_updating_nodes{SessionName="s"} 2`,
		`autoscaler_running_workers_nodes{SessionName="s"} 2`,
	)

	d.step(40*time.Second, &events.UpdaterExited{Node: 2, Update: events.UUID{2}}, joined(2),
		&events.NodeVerdict{Node: 2, Reasons: events.KeepBusy | events.KeepMinWorkers},
		&events.UpdaterExited{Node: 3, Update: events.UUID{3}, Error: "setup_commands[0] failed"},
		&events.Terminate{Node: 3, Reason: events.RemovedSetupFailed})
	d.step(time.Second, &events.Terminated{Node: 3})
	d.step(time.Second, &events.ViewSeen{View: events.ViewRay})
	d.shows(
		`autoscaler_successful_updates_total{SessionName="s"} 1`,
		`autoscaler_failed_updates_total{SessionName="s"} 1`,
		`autoscaler_worker_update_time_seconds_sum{SessionName="s"} 40`,
		`autoscaler_stopped_nodes_total{SessionName="s"} 1`,
		`autoscaler_recently_failed_nodes{NodeType="gpu",SessionName="s"} 1`,
		`autoscaler_pending_nodes{NodeType="gpu",SessionName="s"} 0`,
		`autoscaler_cluster_resources{SessionName="s",resource="CPU"} 6`,
		`autoscaler_cluster_resources{SessionName="s",resource="GPU"} 1`,
		`autoscaler_update_time_seconds_bucket{SessionName="s",le="0.1"} 7`,
		`tidelog_kept_nodes{reason="busy"} 1`,
		`tidelog_kept_nodes{reason="min_workers"} 0`,
		`tidelog_removed_nodes_total{reason="setup_failed"} 1`,
		`tidelog_append_seconds_bucket{le="0.01"} 0`,
		`tidelog_append_seconds_bucket{le="0.025"} 7`,
		`tidelog_info{cluster="research",provider="aws",version="1.2.3"} 1`,
	)
}

func TestRecoveriesAreCountedApartFromUpdates(t *testing.T) {
	d := running(t)
	adopted := granted(2, events.InstanceRunning)
	adopted.Instance.Launch = events.UUID{}
	recovery := func(id byte) *events.Update {
		return &events.Update{ID: events.UUID{id}, Node: 2, Mode: events.UpdateRecover}
	}
	d.step(time.Second, adopted, joined(2), &events.RayLost{Node: 2}, recovery(1))
	d.shows(`autoscaler_recovering_nodes{SessionName="s"} 1`, `autoscaler_started_nodes_total{SessionName="s"} 0`)
	d.step(time.Second, &events.UpdaterExited{Node: 2, Update: events.UUID{1}, Error: "cut off", Interrupted: true}, recovery(2))
	d.step(time.Second, &events.UpdaterExited{Node: 2, Update: events.UUID{2}, Error: "refused"}, recovery(3))
	d.step(time.Second, &events.UpdaterExited{Node: 2, Update: events.UUID{3}}, &events.Update{ID: events.UUID{4}, Node: 2, Mode: events.UpdateSync})
	d.shows(
		`autoscaler_failed_recoveries_total{SessionName="s"} 1`,
		`autoscaler_successful_recoveries_total{SessionName="s"} 1`,
		`autoscaler_successful_updates_total{SessionName="s"} 0`,
	)
}

// troubled returns a daemon on which every metric has a value.
func troubled(t testing.TB) *daemon {
	d := running(t)
	d.price(200)
	demand := events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: workerResources}, Count: 96}
	d.step(time.Second, &events.DemandChanged{Set: []events.Demand{demand}}, &events.Launch{ID: launchID, Type: "gpu", First: 2, Count: 1})
	d.step(time.Second, &events.LaunchFailed{Launch: launchID, Problem: events.Problem{Class: events.ProblemQuota, Message: "hunter2"}},
		&events.DemandVerdict{Demand: demand.Key(), Reason: events.WaitTypeUnavailable},
		&events.ConfigRejected{Error: "hunter2"}, &events.Paused{Removals: true}, &events.DrainAnswered{Node: 9, Unanswered: true})
	d.searchWith(func(context.Context) ([]projections.Finding, error) { return findingsOf(1), nil })
	for d.finder.ask().counts == nil {
		runtime.Gosched()
	}
	return d
}

func TestTroubleShowsWithoutItsText(t *testing.T) {
	d := troubled(t)
	d.shows(
		`tidelog_waiting_demand{kind="tasks",reason="type_unavailable"} 96`,
		`tidelog_provider_errors_total{call="launch",class="quota"} 1`,
		`tidelog_type_start_failures{NodeType="gpu"} 1`,
		`tidelog_config_valid 0`,
		`tidelog_paused{action="launches"} 0`,
		`tidelog_paused{action="removals"} 1`,
		`autoscaler_node_launch_exceptions_total{SessionName="s"} 1`,
		`autoscaler_config_validation_exceptions_total{SessionName="s"} 1`,
		`autoscaler_drain_node_exceptions_total{SessionName="s"} 1`,
	)
	if _, scrape := d.get("/"); strings.Contains(scrape, "hunter2") {
		t.Error("an error's text is in the metrics")
	}
}

func TestANewHeadRenamesTheSession(t *testing.T) {
	d := running(t)
	d.step(time.Second, &events.RayClusterChanged{ClusterID: "b", Session: "new\xff"},
		&events.RayJoined{Node: 2, Life: events.Life{RayID: "x", Type: "made by hand"}})
	d.shows(`autoscaler_active_nodes{NodeType="unknown",SessionName="new` + "\ufffd" + `"} 1`)
	if _, scrape := d.get("/metrics"); strings.Contains(scrape, `SessionName="s"`) {
		t.Error("the old session is still there")
	}
}

func TestProbes(t *testing.T) {
	const ok, down = http.StatusOK, http.StatusServiceUnavailable
	d := newDaemon(t)
	d.elapsed += time.Hour
	d.answers("/healthz", ok, "ok")
	d.answers("/readyz", down, "starting, or standing by")
	d.shows("tidelog_active 0")

	d = running(t)
	d.answers("/readyz", ok, "ok")
	d.step(time.Second, &events.RivalChanged{Rival: "Ray's monitor"})
	d.answers("/readyz", down, "another autoscaler is live in the cluster")
	d.step(time.Second, &events.RivalChanged{})
	d.elapsed += 18 * time.Second
	d.answers("/readyz", down, "the ray view is stale")
	d.shows(`tidelog_view_age_seconds{view="ray"} 20`, `tidelog_view_fresh{view="ray"} 0`, `tidelog_view_fresh{view="provider"} 1`)

	d.elapsed += 2 * time.Minute
	d.hung = errors.New("the loop hangs")
	d.answers("/healthz", down, "the loop hangs")
	d.shows("tidelog_stalled 1")
	d.hung = nil

	// Neither a full disk nor an outage is mended by a restart.
	d.Stalled(errors.New("no space left on device"))
	d.answers("/healthz", ok, "ok")
	d.answers("/readyz", down, "the log cannot be appended to\nthe ray view is stale\nthe provider view is stale")
	d.shows("tidelog_log_writable 0")
	d.Stalled(nil)
	d.step(0, &events.ViewFailed{View: events.ViewRay}, &events.ViewFailed{View: events.ViewProvider})
	d.elapsed += time.Hour
	d.answers("/healthz", ok, "ok")
	d.shows("tidelog_log_writable 1", `autoscaler_update_loop_exceptions_total{SessionName="s"} 3`)
}

func TestADeposedLeaderStandsBy(t *testing.T) {
	d := running(t)
	d.Stalled(errors.New("no quorum"))
	d.LoopEnded()
	d.elapsed += time.Hour
	d.answers("/healthz", http.StatusOK, "ok")
	d.answers("/readyz", http.StatusServiceUnavailable, "starting, or standing by")
	d.shows("tidelog_active 0", "tidelog_log_writable 1")
	d.step(0)
	d.shows("tidelog_active 1", `tidelog_kept_nodes{reason="head"} 1`)
}

func large(t testing.TB, workers int) *daemon {
	d := running(t)
	d.price(1)
	happened := []events.Event{
		&events.Launch{ID: launchID, Type: "gpu", First: 2, Count: workers},
		&events.JobsChanged{Set: []events.Job{{ID: "01000000", Metadata: events.Labels{"team": "vision"}}}},
	}
	holders := []events.Holder{{Kind: events.HolderActor, Job: "01000000", Count: 1, Resources: workerResources}}
	for i := range workers {
		node := events.NodeID(2 + i)
		happened = append(happened, granted(node, events.InstanceRunning), joined(node), &events.NodeVerdict{Node: node, Reasons: events.KeepBusy},
			&events.Heartbeat{Node: node, InUse: workerResources}, &events.HoldersChanged{Node: node, Holders: holders})
	}
	d.step(time.Second, happened...)
	return d
}

func TestALargeClusterHasNoMoreSeriesAndIsCountedOnceASecond(t *testing.T) {
	d := large(t, 1000)
	_, many := d.get("/metrics")
	_, few := large(t, 1).get("/metrics")
	if strings.Count(many, "\n") != strings.Count(few, "\n") {
		t.Errorf("%d lines for 1,000 workers, and %d for one", strings.Count(many, "\n"), strings.Count(few, "\n"))
	}
	d.step(time.Millisecond, &events.NodeVerdict{Node: 2, Reasons: events.KeepDriver})
	d.shows(`tidelog_kept_nodes{reason="busy"} 1000`)
	d.step(time.Second, &events.ViewSeen{View: events.ViewRay})
	d.shows(`tidelog_kept_nodes{reason="busy"} 999`)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheDocsTheAlertsAndTheDashboardNameTheMetricsThatExist(t *testing.T) {
	d := troubled(t)
	policy := *d.state.Written()
	policy.MaxCostPerHour, policy.Schedules = new(events.One), make([]events.Schedule, 1)
	d.step(0, &events.ConfigChanged{Policy: policy})
	_, scrape := d.get("/metrics")
	docs := readFile(t, "../../docs/metrics.md")
	examples := readFile(t, "../../examples/alerts.yml") + readFile(t, "../../examples/grafana.json")
	names := regexp.MustCompile(`\b(tidelog|autoscaler)_[a-z_]+`)
	for _, name := range names.FindAllString(docs+examples, -1) {
		if !strings.Contains(scrape, "# TYPE "+strings.TrimSuffix(name, "_bucket")+" ") {
			t.Errorf("%s is named, and not served", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE ((?:tidelog|autoscaler)_\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(docs, "`"+match[1]+"`") {
			t.Errorf("%s is served, and not documented", match[1])
		}
	}
}

func TestServeAnswersUntilItsContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d, done := running(t), make(chan error)
	go func() { done <- d.Serve(ctx, listener) }()
	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), "\ntidelog_active 1\n") {
		t.Errorf("got %v and %s", err, body)
	}
	cancel()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func BenchmarkTenThousandNodes(b *testing.B) {
	d := large(b, 10_000)
	// Each node has a job and a team of its own, and as many shapes wait.
	var happened []events.Event
	for i := range 10_000 {
		name := fmt.Sprintf("%08x", i)
		own := events.ResourcesOf(map[string]float64{name: 1})
		happened = append(happened,
			&events.JobsChanged{Set: []events.Job{{ID: name, Metadata: events.Labels{"team": name}}}},
			&events.HoldersChanged{Node: events.NodeID(2 + i), Holders: []events.Holder{{Kind: events.HolderActor, Job: name, Count: 1, Resources: workerResources}}},
			&events.DemandChanged{Set: []events.Demand{{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: own}}}})
	}
	d.step(time.Second, happened...)
	step := dispatch.Step{State: d.state, Events: []events.Event{&events.ViewSeen{View: events.ViewRay}}}
	for _, each := range []struct {
		name string
		run  func()
	}{
		{"step", func() { d.Observe(step) }},
		{"count", func() { d.elapsed += censusPause; d.Observe(step) }},
		{"scrape", func() { d.get("/metrics") }},
	} {
		b.Run(each.name, func(b *testing.B) {
			for b.Loop() {
				each.run()
			}
		})
	}
}
