# With no room for a successor, one node at a time goes first.
settings: {max_node_age_s: 3600}
node_types:
  cpu: {resources: {CPU: 4}, min_workers: 3, max_workers: 3, boot: 2m}
story:
  - {at: 1h3m30s, expect: {removed: {max_age: 1}}}
  - {at: 1h15m, expect: {launched: 6, workers: 3, removed: {max_age: 3}}}
