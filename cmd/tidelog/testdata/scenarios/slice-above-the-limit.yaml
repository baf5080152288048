# A lower limit of the cluster costs it one slice, and an idle slice gives up its one place to a plain node.
settings: {max_workers: 3, idle_timeout_minutes: 60}
node_types:
  cpu: {resources: {CPU: 4, plain: 1}}
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-16-head: 1}, slice: true, hosts: 2, running: 6}
story:
  - {at: 1m, expect: {workers: 6}}
  - {at: 2m, set: {max_workers: 2}}
  - {at: 3m, expect: {workers: 4, removed: {max_workers: 2}}}
  - {at: 4m, submit: {resources: {plain: 1}}}
  - {at: 6m, expect: {workers: 3, launched: 1, kept: {busy: 1}}}
