# A worker restarts in the middle of its drain. Its new life starts a new idle clock.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 2}, running: 2}
story:
  - {at: 0s, fault: {kind: restarts_in_drain, times: 1}}
  - {at: 90s, expect: {workers: 1, kept: {idle_timeout_not_reached: 1}}}
  - {at: 3m, expect: {workers: 0, removed: {idle: 2}}}
