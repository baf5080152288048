# Only one host of a slice has the head resource, so two tasks that ask for it need two slices. Ray's default
# max_workers of 2 allows them, and no setting that is below a slice's hosts splits one.
updaters: true
settings: {max_workers: 2, idle_timeout_minutes: 1, max_launch_batch: 1, max_concurrent_launches: 1, max_concurrent_updates: 1}
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4}
story:
  - {at: 0s, submit: {name: heads, resources: {TPU-v4-32-head: 1}, count: 2, runs: 10m}}
  - {at: 5s, expect: {launched: 8}}
  - {at: 6m, expect: {launched: 8, kept: {busy: 2, replica_in_use: 6}, problems: 0}}
  - {at: 20m, expect: {launched: 8, workers: 0, finished: 2, removed: {idle: 8}}}
  - {at: 21m, submit: {resources: {TPU: 4}, count: 4, runs: 5m}}
  - {at: 25m, expect: {launched: 12, kept: {busy: 4}}}
  - {at: 35m, expect: {launched: 12, workers: 0, finished: 6}}
