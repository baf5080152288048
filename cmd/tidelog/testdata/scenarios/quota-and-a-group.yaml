# A group that is above the quota gets no part of it, and tasks get all that is left.
settings: {upscaling_speed: 100}
node_types:
  worker: {resources: {CPU: 4}, stock: 6, is_quota: true, subnets: [a, b]}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {CPU: 4}, count: 8}}
  - {at: 5m, expect: {launched: 0}, submit: {resources: {CPU: 4}, count: 20}}
  - {at: 10m, expect: {workers: 6, launched: 6, finding: type_fails}}
