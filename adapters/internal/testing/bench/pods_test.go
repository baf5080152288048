//go:build bench

package bench

import (
	"context"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

// TestPods has the daemon scale a RayCluster in the stand-in API server: up from no workers for a request_resources,
// through a quiet spell and one in which a pod is lost each second, and down again.
func TestPods(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	length := time.Duration(setting(t, "SECONDS_PODS", 5, 60)) * time.Second
	tryTwoSizes(t, "%d pods", setting(t, "PODS", 100, 5000)/10, func(c *trial) error {
		server := startAPIServer(c.T, c.gcs)
		c.start("--kuberay", "bench/demo")
		if _, err := c.awaitWorkers(0); err != nil {
			return err
		}
		if err := scalePods(c, server, "up", c.size); err != nil {
			return err
		}
		watch := func(what string, length time.Duration) {
			share, resident := usage(c.daemon.PID(), length)
			c.figure(what, "%.1f%% of a core, %.0f MiB; in %s %s", 100*share, resident, length, server.traffic())
		}
		watch("quiet", length)
		ctx, end := context.WithCancel(c.Context())
		repeat(ctx, time.Second, server.lose)
		watch("turnover", length/4)
		end()
		return scalePods(c, server, "down", 0)
	})
}

func scalePods(c *trial, server *apiServer, what string, workers int) error {
	shape := events.Shape{Resources: events.ResourcesOf(map[string]float64{events.CPU: 8})}
	c.gcs.SetDemands(events.Demand{Kind: events.DemandRequest, Shape: shape, Count: workers})
	server.traffic()
	before := cpuTime(c.daemon.PID())
	made, err := c.await("the pods", func() bool { return server.workers() == workers })
	if err != nil {
		return err
	}
	known, err := c.awaitWorkers(workers)
	if err == nil {
		c.figure(what, "%s, with %.1f s of CPU and %.0f MiB at the peak; %s",
			made+known, (cpuTime(c.daemon.PID()) - before).Seconds(), c.peak(), server.traffic())
	}
	return err
}
