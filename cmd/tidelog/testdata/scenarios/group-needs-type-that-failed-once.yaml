# Only the big type can hold the group within the limit, and its first node is preempted.
settings: {max_workers: 3}
node_types:
  small: {resources: {CPU: 4}}
  big: {resources: {CPU: 64}}
story:
  - {at: 0s, fault: {kind: preempted_after_joining, type: big, by: 30s, times: 1}}
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 4, runs: 1m}}
  - {at: 6m, expect: {finished: 1, killed: 1, launched: 2}}
