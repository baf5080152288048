# The node outlasts its deadline and counts again. The grace then falls on it, and not on its replacement.
settings: {idle_timeout_minutes: 1, over_limit_grace_s: 300}
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 2}
story:
  - {at: 0s, submit: {name: pool, kind: actor, resources: {CPU: 8}, count: 3}}
  - {at: 5m, fault: {kind: drained, by: 1m}}
  - {at: 20m, expect: {workers: 3, killed: 0}}
  - {at: 23m, expect: {workers: 2, killed: 1, kept: {interrupted: 0}}}
