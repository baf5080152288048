# The first slice has a resource of its own name, one on each host. No further slice would have it.
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-16-head: 1}, slice: true, hosts: 2, min_workers: 1, max_workers: 4}
story:
  - {at: 2m, submit: {name: named, resources: {tpu-1: 1}, count: 3, runs: 5m}}
  - {at: 6m, expect: {launched: 2, kept: {busy: 2}}}
  - {at: 14m, expect: {launched: 2, finished: 3}}
