package daemon

import (
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidelog/tidelog/adapters/providers"
)

func TestWhereMetricsAreServed(t *testing.T) {
	for _, c := range []struct {
		options              Options
		provider, port, want string
	}{
		{Options{}, "aws", "", ":44217"},
		{Options{}, "aws", "9100", ":9100"},
		{Options{}, "process", "", "127.0.0.1:44217"},
		{Options{MetricsListen: "10.0.0.1:1"}, "process", "9100", "10.0.0.1:1"},
		{Options{MetricsListen: "off"}, "aws", "", ""},
		{Options{Observe: true}, "readonly", "", ""},
		{Options{Observe: true, MetricsListen: ":1"}, "readonly", "", ":1"},
	} {
		getenv := func(name string) string { return map[string]string{"AUTOSCALER_METRIC_PORT": c.port}[name] }
		if got, err := metricsAddress(c.options, c.provider == "process", getenv); got != c.want || err != nil {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

func TestABusyMetricsPortIsFatalOnlyIfItWasAskedFor(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	address := holder.Addr().String()
	t.Setenv("AUTOSCALER_METRIC_PORT", strconv.Itoa(holder.Addr().(*net.TCPAddr).Port))
	d := &Daemon{options: Options{MetricsListen: address, Logger: zerolog.Nop()}, cluster: laptop{}}
	if _, err := serveMetrics(t.Context(), d); err == nil || !strings.HasPrefix(err.Error(), "--metrics-listen") {
		t.Errorf("a port that was asked for gives %v", err)
	}

	d.options.MetricsListen = ""
	if got, err := serveMetrics(t.Context(), d); err != nil || got.address != "" {
		t.Fatalf("the default port gives %v, and %q is published", err, got.address)
	}
	holder.Close()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if response, err := http.Get("http://" + address + "/healthz"); err == nil {
			response.Body.Close()
			return
		}
	}
	t.Error("the port was not taken once it was free")
}

type laptop struct{ providers.Cluster }

func (laptop) Settings() providers.Settings { return providers.Settings{OneMachine: true} }
