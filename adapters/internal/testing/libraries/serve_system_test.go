//go:build system

package libraries_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const deployShop = `
import asyncio
from ray import serve
@serve.deployment(ray_actor_options={"num_cpus": 1}, max_ongoing_requests=4, autoscaling_config={
    "min_replicas": 1, "max_replicas": 3, "target_ongoing_requests": 2,
    "upscale_delay_s": 1, "downscale_delay_s": 3, "metrics_interval_s": 0.5, "look_back_period_s": 2})
async def shop():
    await asyncio.sleep(0.3)
    return ray.get_runtime_context().get_node_id()
serve.run(shop.bind(), name="shop")`

// customers send requests, each one after another, and note which nodes answer.
type customers struct {
	sync.WaitGroup
	mu       sync.Mutex
	answers  map[string]int
	failures []error
}

func (c *customers) add(ctx context.Context, count int) {
	const mostRequests = 10_000
	for range count {
		c.Go(func() {
			for i := 0; i < mostRequests && ctx.Err() == nil; i++ {
				node, err := visitShop()
				c.mu.Lock()
				if err == nil {
					c.answers[node]++
				} else {
					c.failures = append(c.failures, err)
				}
				c.mu.Unlock()
			}
		})
	}
}

func (c *customers) served() (nodes, requests int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, count := range c.answers {
		requests += count
	}
	return len(c.answers), requests
}

func visitShop() (node string, err error) {
	client := http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://127.0.0.1:8000/")
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}

func TestServeScalesUpAndBackWithNoFailedRequest(t *testing.T) {
	if !isolate(t, "ray.serve") {
		return
	}
	// Serve puts a proxy beside each replica, which holds the node until it has drained. On one machine, those must
	// leave the head's port alone.
	c := startCluster(t, "\n  web: {resources: {CPU: 1}, max_workers: 3}", testbed.HeadOptions{
		Env: []string{"TEST_WORKER_NODE_HTTP_PORT=8001", "RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S=2"},
	})
	c.succeed(c.start(deployShop))
	c.awaitWorkers(nil, "web busy")

	crowd := &customers{answers: map[string]int{}}
	open, closeShop := context.WithCancel(t.Context())
	defer closeShop()
	rush, endRush := context.WithCancel(open)
	defer endRush()
	crowd.add(open, 1)
	crowd.add(rush, 8)
	testbed.Wait(t, "three nodes to answer", func() bool {
		nodes, _ := crowd.served()
		return nodes == 3
	})

	endRush()
	c.awaitWorkers(nil, "web busy")
	_, before := crowd.served()
	testbed.Wait(t, "the last node to answer", func() bool {
		_, requests := crowd.served()
		return requests > before+3
	})
	closeShop()
	crowd.Wait()
	t.Logf("requests by node: %v", crowd.answers)
	if len(crowd.failures) > 0 {
		t.Errorf("%d requests failed, the first with: %v", len(crowd.failures), crowd.failures[0])
	}
	c.expectLaunched("web", 3)
	c.expectNothingWrong()
}
