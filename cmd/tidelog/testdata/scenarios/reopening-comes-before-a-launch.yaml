# The tasks seem to fit in the scraps of the open node's GPUs, and do not. The closed node has room.
settings: {idle_timeout_minutes: 1, consolidate: true}
node_types:
  w: {resources: {CPU: 8, GPU: 4}, max_workers: 4, running: 2}
story:
  - {at: 0s, submit: {name: l, resources: {CPU: 1, GPU: 0.6}, count: 2, runs: 60m, strategy: SPREAD}}
  - {at: 8m, submit: {name: m, resources: {CPU: 1, GPU: 0.6}, count: 5, runs: 10m}}
  - {at: 8m10s, expect: {launched: 0}}
  - {at: 20m, expect: {launched: 0}}
