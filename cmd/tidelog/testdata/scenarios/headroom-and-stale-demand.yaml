# A task that has been placed still shows as waiting for a moment. Counted twice, it would eat into the headroom.
settings: {headroom: [{resources: {CPU: 1}, count: 2}]}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 10, running: 1}
story:
  - {at: 0s, fault: {kind: stale_demand, by: 800ms}}
  - {at: 1m, submit: {name: work, resources: {CPU: 1}, count: 2, runs: 1m}}
  - {at: 5m, expect: {finished: 2, launched: 0}}
