# The slice ran before tidelog did, and its raylets name no instance. Work on its last host keeps all of it, and a
# forced removal of the first host ends that work too.
settings: {max_workers: 1, idle_timeout_minutes: 1}
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4, running: 4}
story:
  - {at: 0s, submit: {resources: {TPU: 4, "node:10.0.0.6": 0.01}}}
  - {at: 10m, expect: {launched: 0, workers: 4, kept: {busy: 1, replica_in_use: 3}}}
  - {at: 11m, operator: {action: remove, force: true}}
  - {at: 12m, expect: {workers: 0, killed: 1, removed: {operator: 4}, finding: work_cannot_run}}
