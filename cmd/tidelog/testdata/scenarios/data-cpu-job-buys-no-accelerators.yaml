# A CPU-only Ray Data job asks for a node of every type. It fills the plain type, and its echo of that type would
# then fit the others too.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2, memory: 4294967296}, max_workers: 3}
  gpu: {resources: {CPU: 8, GPU: 8, memory: 8589934592}, max_workers: 2}
  unmeasured: {resources: {CPU: 4, GPU: 1}, shows: {resources: {memory: 7000000000}}, max_workers: 2}
  slice: {resources: {CPU: 16, TPU: 4}, hosts: 2, max_workers: 2}
story:
  - {at: 0s, submit: {name: tokenize, ray_data: true, resources: {CPU: 1}, count: 120, runs: 2m}}
  - at: 20m
    expect: {launched: 3, launched_of: {cpu: 3}, waiting: {ray_data_echo: 3, max_workers_per_type: 4}, finding: none, problems: 0}
  - {at: 50m, expect: {launched: 3, finished: 120, killed: 0, workers: 0}}
