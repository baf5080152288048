# An idle CPU node gives up its place under max_workers before its long timeout, and the GPU task runs.
settings: {max_workers: 3, idle_timeout_minutes: 1440}
node_types:
  cpu: {resources: {CPU: 8}, price_per_hour: 0.3}
  gpu: {resources: {CPU: 8, GPU: 1}, price_per_hour: 1, idle_timeout_s: 60}
story:
  - {at: 0s, submit: {name: prep, resources: {CPU: 8}, count: 3, runs: 5m}}
  - {at: 10m, submit: {name: fit, resources: {GPU: 1}, runs: 10m}}
  - {at: 1h, expect: {finished: 4, killed: 0}}
