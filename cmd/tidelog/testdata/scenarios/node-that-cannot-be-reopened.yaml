# Its room is not counted on, so the work gets a new node.
settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 8, running: 2}
story:
  - {at: 0s, submit: {name: steady, resources: {CPU: 1}, count: 2, strategy: SPREAD}}
  - {at: 1m, expect: {closed: 1}}
  - {at: 1m, fault: {kind: resize_fails, for: 3m}}
  - {at: 1m, submit: {name: burst, resources: {CPU: 1}, count: 6, runs: 1m}}
  - {at: 2m50s, expect: {finished: 6, launched: 1}}
