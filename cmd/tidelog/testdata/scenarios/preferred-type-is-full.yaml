# Spot nodes are launched, and taken back, only because the preferred type is at its limit. The cure raises that.
node_types:
  spot: {resources: {CPU: 4}, max_workers: 2}
  steady: {resources: {CPU: 4}, max_workers: 1, priority: 1}
story:
  - {at: 0s, fault: {kind: preempted_after_joining, type: spot, by: 2m}}
  - {at: 0s, submit: {kind: actor, count: 2, resources: {CPU: 4}}}
  - at: 20m
    expect: {finding: type_preempted, killed: at least 2, mentions: ["`max_workers: 3` under available_node_types.steady"]}
