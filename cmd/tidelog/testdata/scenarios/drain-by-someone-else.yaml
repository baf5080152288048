# The drained node finishes its task, and Ray is not started on it again.
updaters: true
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 1, running: 1}
story:
  - {at: 0s, submit: {name: long, resources: {CPU: 4}, runs: 10m}}
  - {at: 1m, fault: {kind: drained, by: 5m}}
  - {at: 3m, expect: {launched: 1, workers: 2}}
  - {at: 10m30s, expect: {finished: 1, killed: 0, workers: at most 1, removed: {interrupted: 1}}}
