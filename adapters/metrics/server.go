package metrics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics, /healthz and /readyz. Like Ray's exporter, it serves the metrics at / too.
func (m *Metrics) Handler() http.Handler {
	scrape := func(w http.ResponseWriter, r *http.Request) {
		_, ray := m.read()
		options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}
		promhttp.HandlerFor(prometheus.Gatherers{ray, m.own}, options).ServeHTTP(w, r)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", scrape)
	mux.HandleFunc("GET /metrics", scrape)
	mux.Handle("GET /healthz", m.probe(reading.stalls))
	mux.Handle("GET /readyz", m.probe(func(r reading) []string { return r.obstacles(m.options.Now()) }))
	return mux
}

func (m *Metrics) probe(faults func(reading) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		latest, _ := m.read()
		if found := faults(latest); len(found) > 0 {
			http.Error(w, strings.Join(found, "\n"), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// Serve answers on the listener until ctx ends, and then closes it.
func (m *Metrics) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: m.Handler(), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving metrics on %s: %w", listener.Addr(), err)
	}
	return nil
}
