# The node takes no new work, without consolidate. What is left after ten minutes is evicted.
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 2, running: 1}
story:
  - {at: 0s, submit: {name: endless, resources: {CPU: 1}}}
  - {at: 1m, operator: {action: remove, within: 10m}}
  - {at: 2m, submit: {name: next, resources: {CPU: 1}, runs: 20m}}
  - {at: 10m, expect: {closed: 1, launched: 1, killed: 0}}
  - {at: 11m10s, expect: {workers: 1, killed: 1, removed: {operator: 1}}}
