# Each idle node could take a bundle, but the group is whole only if one of them makes way for a big node.
settings: {max_workers: 3, idle_timeout_minutes: 600}
node_types:
  small: {resources: {CPU: 4}, running: 3}
  big: {resources: {CPU: 64}}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 4, runs: 1m}}
  - {at: 3m, expect: {finished: 1, launched: 1, removed: {replaced: 1}}}
