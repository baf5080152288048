# The node is closed only once its successor has joined, and that stays although the old one goes on with its task.
settings: {consolidate: true, max_node_age_s: 1800, idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 4}, min_workers: 1, max_workers: 2, boot: 2m}
story:
  - {at: 0s, submit: {name: long, resources: {CPU: 1}, runs: 45m}}
  - {at: 33m, expect: {launched: 2, closed: 0}}
  - {at: 45m, expect: {launched: 2, closed: 1, kept: {min_workers: 1}}}
  - {at: 48m, expect: {launched: 2, workers: 1, removed: {max_age: 1}}}
