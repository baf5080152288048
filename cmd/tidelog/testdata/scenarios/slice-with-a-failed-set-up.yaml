# One host's set-up fails, and work takes the other before the slice can be replaced. The host is set up again, as that
# work keeps the slice and may be waiting for it.
updaters: true
settings: {max_workers: 1}
node_types:
  tpu: {resources: {CPU: 8, TPU: 4}, slice: true, hosts: 2}
story:
  - {at: 0s, fault: {kind: setup_fails, times: 1}}
  - {at: 0s, submit: {resources: {TPU: 4}, count: 2}}
  - {at: 25s, operator: {action: pause, only: removals, for: 1m}}
  - {at: 5m, expect: {launched: 2, workers: 2, kept: {busy: 2}}}
