# The pause holds the eviction. The node stays closed, as new work on it would be evicted too.
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 2}
story:
  - {at: 0s, submit: {name: old, resources: {CPU: 1}, count: 2, runs: 30m}}
  - {at: 2m, operator: {action: remove, within: 10m}}
  - {at: 4m, operator: {action: pause, only: removals, for: 20m}}
  - {at: 5m, submit: {name: new, resources: {CPU: 1}, count: 2, runs: 30m}}
  - {at: 23m, expect: {closed: 1, killed: 0}}
  - {at: 25m, expect: {killed: 2}}
