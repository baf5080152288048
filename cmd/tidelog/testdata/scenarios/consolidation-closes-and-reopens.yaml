# Ray spreads four tasks over four nodes. Three are closed, are reopened for a burst, and go once it is over.
settings: {consolidate: true, idle_timeout_minutes: 5}
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 8, running: 4}
story:
  - {at: 0s, submit: {name: first, resources: {CPU: 1}, count: 4, strategy: SPREAD, runs: 2m}}
  - {at: 1m, expect: {closed: 3}}
  - {at: 1m, submit: {name: steady, resources: {CPU: 1}, count: 3, strategy: SPREAD}}
  - {at: 3m, submit: {name: burst, resources: {CPU: 1}, count: 29, runs: 1m}}
  - {at: 3m5s, expect: {closed: 0, launched: 0}}
  - {at: 4m5s, expect: {finished: 33}}
  - {at: 12m, expect: {workers: 1, launched: 0, killed: 0, removed: {consolidated: 3}}}
