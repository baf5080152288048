# A node type has none of some resource, and so do the tasks. Zero means absent, and the cluster scales.
start: "2026-03-02 02:00"
updaters: true
settings: {idle_timeout_minutes: 5, max_workers: 20}
node_types:
  worker: {resources: {CPU: 4, GPU: 0}, boot: 10s, setup: 5s}
story:
  - {at: 0s, submit: {name: trial, resources: {CPU: 1, GPU: 0}, count: 16, runs: 2m}}
  - {at: 0s, submit: {name: render, resources: {GPU: 1}}}
  - at: 1m
    expect:
      kept: {busy: 4}
      waiting: {no_type_fits: 1}
      mentions: ["GPU: has 0, needs 1"]
  - {at: 2m, finish: render}
  - {at: 9m, expect: {finished: 16, launched: 4, workers: 0, removed: {idle: 4}}}
