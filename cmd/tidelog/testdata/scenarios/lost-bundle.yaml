# A STRICT_SPREAD group loses a node. The others have room, but may not take the bundle.
node_types:
  worker: {resources: {CPU: 4}, running: 3}
story:
  - {at: 0s, submit: {kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 1}, count: 3}}
  - {at: 1m, fault: {kind: preempted}}
  - {at: 3m, expect: {launched: 1, kept: {busy: 3}, killed: 1}}
