# A crash leaves nodes closed until the next daemon, and an orderly stop does not.
settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 8, running: 3}
story:
  - {at: 0s, submit: {name: steady, resources: {CPU: 1}, count: 3, strategy: SPREAD}}
  - {at: 1m, fault: {kind: daemon_stops, for: 1m}}
  - {at: 1m10s, expect: {closed: 0}}
  - {at: 3m, expect: {closed: 2}}
  - {at: 3m, fault: {kind: daemon_crashes, for: 1m}}
  - {at: 3m10s, submit: {name: burst, resources: {CPU: 1}, count: 21}}
  - {at: 3m30s, expect: {closed: 2}}
  - {at: 4m5s, expect: {closed: 0, launched: 0}}
