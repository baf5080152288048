# The preferred type cannot hold the group within max_workers. It gets as few of the other type as will do.
settings: {max_workers: 3}
node_types:
  small: {resources: {CPU: 4}, priority: 5}
  big: {resources: {CPU: 64}}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 18, runs: 1m}}
  - {at: 3m, expect: {finished: 1, launched_of: {big: 1, small: 2}}}
