# A preempted slice is replaced whole, in the only place that the cluster has.
settings: {max_workers: 1}
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4}
story:
  - {at: 0s, submit: {resources: {TPU: 4}, count: 4}}
  - {at: 15m, fault: {kind: preempted}}
  - {at: 17m, expect: {launched: 8, workers: 4, killed: 4, removed: {preempted: 4}, kept: {busy: 4}}}
