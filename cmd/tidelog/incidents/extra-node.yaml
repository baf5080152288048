# 256 one-CPU tasks land on an idle cluster of 256 CPUs, and for a second Ray shows them as both placed
# and waiting. No machine is launched for that. One task more, and one is.
start: "2026-03-02 02:00"
settings: {idle_timeout_minutes: 3, max_workers: 10}
node_types:
  metal: {resources: {CPU: 64}, running: 4, price_per_hour: 2.61, boot: 90s}
story:
  - {at: 0s, request: [{resources: {CPU: 1}, count: 256}], fault: {kind: stale_demand, by: 1s}}
  - {at: 5m, expect: {kept: {requested_resources: 4}}}
  - {at: 6m, submit: {name: burst, resources: {CPU: 1}, count: 256, runs: 2m}}
  - {at: 6m0.9s, expect: {waiting: {settling: 256}}}
  - {at: 10m, expect: {finished: 256, launched: 0}}
  - {at: 11m, submit: {name: larger, resources: {CPU: 1}, count: 257, runs: 5m}}
  - {at: 11m3s, expect: {launched: 1}}
  - {at: 25m, expect: {launched: 1, workers: 4}}
