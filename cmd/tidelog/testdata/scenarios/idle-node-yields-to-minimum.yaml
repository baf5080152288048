# A raised minimum takes the place of an idle node, and never that of a busy one.
settings: {idle_timeout_minutes: 600, max_workers: 2}
node_types:
  cpu: {resources: {CPU: 1}, running: 2}
  gpu: {resources: {GPU: 1}}
story:
  - {at: 0s, submit: {resources: {CPU: 1}}}
  - {at: 1m, set: {node_types.gpu.min_workers: 2}}
  - {at: 10m, expect: {launched_of: {gpu: 1}, removed: {replaced: 1}, kept: {busy: 1, min_workers: 1}}}
