# Ray dies on each new node and is recovered, while older nodes of the type run on. The work moves on each time.
updaters: true
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 4}, running: 2, boot: 10s, setup: 5s}
story:
  - {at: 0s, submit: {name: old, kind: actor, count: 2, resources: {CPU: 4}}}
  - {at: 1m, fault: {kind: dies_after_joining, by: 3m}}
  - {at: 1m, submit: {name: new, kind: placement_group, count: 1, resources: {CPU: 4}}}
  - {at: 30m, expect: {finding: type_fails, problems: 1, killed: at least 3}}
