# The preferred spot type is granted every time and taken back 90 seconds after it joins. The task needs ten minutes.
settings: {idle_timeout_minutes: 1}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, priority: 1}
  steady: {resources: {CPU: 8}, max_workers: 4}
story:
  - {at: 0s, fault: {kind: preempted_after_joining, type: spot, by: 90s}, submit: {resources: {CPU: 8}, runs: 10m}}
  - {at: 15m, expect: {finished: 1, killed: at most 2, launched_of: {spot: at most 2, steady: 1}, finding: type_preempted}}
