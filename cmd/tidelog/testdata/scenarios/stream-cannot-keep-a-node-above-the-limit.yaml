# Each wave of tasks arrives before the last has ended, so no open node is ever idle.
settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 3, running: 3}
story:
  - {at: 0s, submit: {name: stream, resources: {CPU: 1}, count: 6, strategy: SPREAD, runs: 70s}}
  - {at: 10s, set: {node_types.cpu.max_workers: 2}}
  - {at: 1m, submit: {name: stream, resources: {CPU: 1}, count: 3, strategy: SPREAD, runs: 70s}}
  - {at: 2m, submit: {name: stream, resources: {CPU: 1}, count: 3, strategy: SPREAD, runs: 70s}}
  - {at: 2m, expect: {workers: 2, killed: 0, removed: {max_workers_per_type: 1}}}
