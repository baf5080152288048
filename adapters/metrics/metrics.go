// Package metrics serves the daemon's state to Prometheus, under the names that Ray's own autoscaler
// uses and under tidelog's, and answers health probes.
//
// The loop tells it of each step. A scrape reads what the last step left, so it never waits for the loop. The number of
// series does not grow with the number of nodes.
//
// The port has no authentication, so it serves no error text, address, job or part of the recipe.
package metrics

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/projections"
)

// Options describe the daemon to its metrics.
type Options struct {
	Version string
	// Hung, if set, returns an error while the loop or its disk hangs.
	Hung func() error
	// Findings, if set, searches the log for open findings. It is called only for scrapes, one call at a time.
	// FindingsFailed must then be set too, and gets the first of each series of errors.
	Findings       func(context.Context) ([]projections.Finding, error)
	FindingsFailed func(error)
	// Now is the clock. Nil means time.Now.
	Now func() time.Time
}

// Metrics holds the metrics of one daemon.
type Metrics struct {
	options  Options
	counters *counters
	own      *prometheus.Registry
	finder   *finder

	// census, its age and the teams belong to the goroutine that calls Observe.
	census    *census
	countedAt time.Time
	teams     roster

	mutex  sync.Mutex
	latest reading
	// ray holds the metrics that carry the name of Ray's session, and is replaced when that changes.
	ray *prometheus.Registry
}

// A reading is what the loop left for scrapes and probes. What it points to is never changed.
type reading struct {
	// at is zero before the first step.
	at      time.Time
	session string
	census  *census
	health  health
	// logDown says that the latest append failed.
	logDown bool
	// hung is as of the moment of reading.
	hung error
}

const (
	// Up to smallCluster nodes and demands are counted after each step, and more only once in censusPause.
	smallCluster = 500
	censusPause  = time.Second
)

// New returns metrics that have seen no step yet.
func New(options Options) *Metrics {
	if options.Now == nil {
		options.Now = time.Now
	}
	m := &Metrics{
		options: options, counters: newCounters(), own: prometheus.NewRegistry(),
		finder: &finder{options: options}, teams: roster{},
	}
	m.own.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.own.MustRegister(append(m.counters.own, collector(m.collectOwn))...)
	m.ray = m.rayRegistry("")
	return m
}

func (m *Metrics) rayRegistry(session string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"SessionName": labelValue(session)}, registry).
		MustRegister(append(m.counters.ray, collector(m.collectRay))...)
	return registry
}

// Observe is the loop's callback for each step. Only one goroutine may call it.
func (m *Metrics) Observe(step dispatch.Step) {
	now, state := m.options.Now(), step.State
	m.counters.count(step)
	size := len(state.Nodes()) + len(state.Ended()) + len(state.Demands())
	if now.Sub(m.countedAt) >= censusPause || size <= smallCluster {
		m.census, m.countedAt = takeCensus(state, now, m.teams), now
	}
	next := reading{at: now, session: state.Cluster().Session, census: m.census, health: healthOf(state)}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	if next.session != m.latest.session {
		m.ray = m.rayRegistry(next.session)
	}
	m.latest = next
}

// Stalled is the loop's callback for the log's health: err is why an append failed, or nil once one succeeds again.
func (m *Metrics) Stalled(err error) {
	if err != nil {
		m.counters.loopErrors.Inc()
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.latest.logDown = err != nil
}

// LoopEnded forgets the cluster, so that a deposed leader shows as standing by and not as stalled.
// The counters go on. Only the goroutine that calls Observe may call it.
func (m *Metrics) LoopEnded() {
	m.countedAt = time.Time{}
	m.finder.forget()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.latest = reading{session: m.latest.session}
}

func (m *Metrics) read() (reading, *prometheus.Registry) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	latest := m.latest
	if m.options.Hung != nil {
		latest.hung = m.options.Hung()
	}
	return latest, m.ray
}

// A collector makes its metrics at each scrape. It describes none beforehand, as types come and go.
type collector func(out chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// labelValue makes a name valid UTF-8, since one invalid label would fail the whole scrape.
func labelValue(text string) string { return strings.ToValidUTF8(text, "\ufffd") }
