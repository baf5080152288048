# A group that spreads over all hosts, with the head resource in one bundle, takes one slice.
settings: {max_workers: 2}
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4}
story:
  - {at: 0s, submit: {kind: placement_group, strategy: STRICT_SPREAD, resources: {TPU: 4}, count: 4}}
  - {at: 0s, submit: {resources: {TPU-v4-32-head: 1}}}
  - {at: 3m, expect: {launched: 4, kept: {busy: 4}, waiting: {nodes_on_the_way: 0}}}
