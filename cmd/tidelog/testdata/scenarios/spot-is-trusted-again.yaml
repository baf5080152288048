# One young preemption puts the preferred type behind for half an hour. A node that then serves clears it.
settings: {idle_timeout_minutes: 1}
node_types:
  spot: {resources: {CPU: 1}, priority: 1}
  steady: {resources: {CPU: 1}}
story:
  - {at: 0s, fault: {kind: preempted_after_joining, by: 1m, times: 1}, submit: {resources: {CPU: 1}, runs: 5m}}
  - {at: 20m, expect: {launched_of: {spot: 1, steady: 1}, killed: 1, problems: 0}}
  - {at: 40m, submit: {resources: {CPU: 1}, count: 3, runs: 1h}}
  - {at: 45m, expect: {launched_of: {spot: 4, steady: 1}, killed: 1}}
