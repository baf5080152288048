# Nothing happens at a drain's deadline. The actor stays, and the replacement is not kept for it for ever.
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 1, running: 1}
story:
  - {at: 0s, submit: {name: cache, kind: actor, resources: {CPU: 1}}}
  - {at: 1m, fault: {kind: drained, by: 2m}}
  - {at: 10m, expect: {workers: 2}}
  - {at: 30m, expect: {workers: 1, launched: 1, killed: 0, kept: {interrupted: 1}}}
