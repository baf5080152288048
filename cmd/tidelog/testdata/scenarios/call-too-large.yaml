# Calls above a size are refused, whatever the quota. A group that is larger is bought in parts.
node_types:
  worker: {resources: {CPU: 4}, largest_call: 5}
  slice: {resources: {TPU: 4}, hosts: 2, min_workers: 10, largest_call: 5}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 20}}
  - {at: 8s, expect: {launched_of: {worker: 20, slice: 10}, problems: 0}}
