# The GPU node has room for the trickle. If the cheap node were closed for that, the trickle would keep the dear one.
settings: {consolidate: true, idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 2, price_per_hour: 0.4}
  gpu: {resources: {CPU: 8, GPU: 1}, max_workers: 2, price_per_hour: 10}
story:
  - {at: 0m, submit: {name: trickle, resources: {CPU: 1}, count: 2, runs: 5m}}
  - {at: 2m, submit: {name: train, resources: {CPU: 1, GPU: 1}, runs: 8m}}
  - {at: 4m, submit: {name: trickle, resources: {CPU: 1}, count: 2, runs: 5m}}
  - {at: 8m, submit: {name: trickle, resources: {CPU: 1}, count: 2, runs: 5m}}
  - {at: 12m, submit: {name: trickle, resources: {CPU: 1}, count: 2, runs: 5m}}
  - {at: 14m, expect: {workers: 1, kept: {busy: 1}}}
  - {at: 14m, submit: {name: next, resources: {GPU: 1}}}
  - {at: 16m, expect: {launched_of: {cpu: 1, gpu: 2}}}
