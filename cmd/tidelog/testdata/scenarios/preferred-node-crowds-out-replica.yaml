# The preferred type holds two of three bundles, and leaves no room for a replica, which would hold them all.
settings: {max_workers: 4}
node_types:
  slice: {resources: {CPU: 8, GPU: 1}, hosts: 4, max_workers: 8, priority: 1}
  single: {resources: {CPU: 8, GPU: 2}, max_workers: 1, priority: 2}
story:
  - {at: 0s, submit: {kind: placement_group, count: 3, resources: {CPU: 8, GPU: 1}, runs: 1m}}
  - {at: 5m, expect: {finished: 1, launched_of: {slice: 4, single: 0}}}
