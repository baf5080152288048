# Ray calls a node with only a driver idle. It stays, and its idle clock starts when the driver leaves.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 2}, running: 1}
story:
  - {at: 0s, submit: {name: "4711", kind: driver, runs: 5m}}
  - {at: 4m, expect: {kept: {driver: 1}}}
  - {at: 5m50s, expect: {workers: 1}}
  - {at: 6m10s, expect: {workers: 0, killed: 0}}
