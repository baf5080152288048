# Ray's head comes back as a new cluster. There is one head, and the workers are recovered, not replaced.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, running: 20}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 20}}
  - {at: 1m, fault: {kind: head_restarts}}
  - {at: 2m, expect: {kept: {head: 1, busy: 20, unmanaged: 0}, launched: 0, killed: 20}}
