# The minimum of another type has places that no node fills. The limit in the cure must leave room for them.
settings: {max_workers: 3}
node_types:
  base: {resources: {CPU: 2}, min_workers: 3}
  gpu: {resources: {GPU: 1}}
story:
  - {at: 0s, fault: {kind: no_capacity, type: base}}
  - {at: 5s, operator: {action: pause, only: launches}}
  - {at: 10s, submit: {resources: {GPU: 1}, runs: 1m}}
  - {at: 5m, expect: {finding: work_waits, mentions: ["`max_workers: 4`"]}}
