settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 8}, min_workers: 2, max_workers: 8, running: 4}
story:
  - {at: 0s, submit: {name: steady, resources: {CPU: 1}, count: 4, strategy: SPREAD}}
  - {at: 1m, expect: {closed: 2}}
  - {at: 2m, operator: {action: pause, only: removals, for: 1m}}
  - {at: 2m5s, expect: {closed: 0}}
  - {at: 4m, expect: {closed: 2}}
  - {at: 4m, set: {node_types.cpu.min_workers: 3}}
  - {at: 4m5s, expect: {closed: 1}}
  - {at: 5m, request: [{resources: {CPU: 1}, count: 32}]}
  - {at: 5m5s, expect: {closed: 0, launched: 0}}
  - {at: 6m, request: []}
  - {at: 9m, expect: {closed: 1}}
  - {at: 9m, set: {consolidate: false}}
  - {at: 9m5s, expect: {closed: 0, killed: 0}}
