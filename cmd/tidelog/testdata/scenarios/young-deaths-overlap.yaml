# Each node dies young, but only after the next has joined. The type must back off all the same.
node_types:
  worker: {resources: {CPU: 1}, max_workers: 2, boot: 12s}
story:
  - {at: 0s, fault: {kind: dies_after_joining, by: 100s}}
  - {at: 0s, submit: {kind: actor, resources: {CPU: 1}}}
  - {at: 1m, submit: {kind: actor, resources: {CPU: 1}}}
  - {at: 2h, expect: {launched: at most 25, killed: at most 25, problems: at least 1, finding: type_fails}}
