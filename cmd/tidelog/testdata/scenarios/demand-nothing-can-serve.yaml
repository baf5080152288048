# A task is pinned to a dead node's address, and others wait inside a placement group. Nothing is launched.
node_types:
  worker: {resources: {CPU: 4}}
story:
  - {at: 0s, submit: {resources: {CPU: 1, "node:10.9.9.9": 0.001}}}
  - {at: 0s, submit: {resources: {CPU_group_0123456789abcdef0123456789abcdef0123: 1}, count: 3}}
  - {at: 1m, expect: {launched: 0, waiting: {pinned_to_dead_node: 1, inside_placement_group: 3}, finding: work_cannot_run}}
