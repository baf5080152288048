package web

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

const stuckNodes = "../../cmd/tidelog/incidents/stuck-nodes.yaml"

// markup is a name that would run, or end the page's script, if it were ever taken for HTML, and that has what marks
// a command in a sentence.
const markup = "</script><img src=x onerror=document.title=1>{{script}} `a` `tidelog stop` $& `"

const markupStory = `
name: "` + markup + `"
node_types:
  "` + markup + `": {resources: {CPU: 1, "` + markup + `": 1}}
story:
  - {at: 0s, submit: {name: "` + markup + `", kind: actor, namespace: n, resources: {CPU: 1}, job_ends: 2m,
      job: "` + markup + `", metadata: {team: "` + markup + `"}}}
  - {at: 10m, expect: {workers: 1}}
`

const largeStory = `
start: "2026-03-02 02:00"
settings: {idle_timeout_minutes: 2, upscaling_speed: 100}
node_types:
  cpu: {resources: {CPU: 8}, running: 9000, price_per_hour: 0.38}
  gpu: {resources: {CPU: 8, GPU: 1}, running: 1000, price_per_hour: 1.2}
story:
  - {at: 0s, submit: {name: Cache, kind: actor, resources: {GPU: 1}, job_ends: 1m}}
  - {at: 0s, submit: {name: embed, resources: {CPU: 8}, count: 6000, runs: 90s}}
  - {at: 10m, expect: {workers: 1}}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(story string) *sim.Log {
	return must(sim.Run(context.Background(), must(sim.Parse("stuck-nodes", must(clusteryaml.ReadDocuments("story", []byte(story)))[0])), sim.Options{})).Log
}

func simulateFile(path string) *sim.Log { return simulate(string(must(os.ReadFile(path)))) }

func optionsFor(source events.Source) Options {
	_, live := source.(*growing)
	output := func(events.NodeID) []byte { return []byte("password=hunter2") }
	return Options{History: projections.New(projections.Options{Source: source, Output: output, Live: live})}
}

// growing is a log of which only the records up to last have been written.
type growing struct {
	*sim.Log
	last atomic.Uint64
}

func (g *growing) Bounds(context.Context) (first, last events.Seq, err error) {
	last = events.Seq(g.last.Load())
	return min(1, last), last, nil
}
