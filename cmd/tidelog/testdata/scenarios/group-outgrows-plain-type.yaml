# No number of plain nodes that max_workers allows would hold the group, so it may have the GPU node.
settings: {max_workers: 3}
node_types:
  small: {resources: {CPU: 4}}
  gpu: {resources: {CPU: 64, GPU: 1}}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 3, runs: 1m}}
  - {at: 3m, expect: {finished: 1, launched_of: {small: 3, gpu: 0}}}
  - {at: 10m, submit: {kind: placement_group, resources: {CPU: 4}, count: 4, runs: 1m}}
  - {at: 13m, expect: {finished: 2, launched_of: {small: 3, gpu: 1}}}
