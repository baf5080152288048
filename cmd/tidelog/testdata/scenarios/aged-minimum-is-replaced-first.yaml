# The successors start before the aged nodes go, so the minimum is never missed.
settings: {max_node_age_s: 3600}
node_types:
  cpu: {resources: {CPU: 4}, min_workers: 2, max_workers: 4, boot: 2m}
story:
  - {at: 1h3m, expect: {launched: 4, workers: 4, removed: {max_age: 0}}}
  - {at: 1h10m, expect: {launched: 4, workers: 2, removed: {max_age: 2}}}
