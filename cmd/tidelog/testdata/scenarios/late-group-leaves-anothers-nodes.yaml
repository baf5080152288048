# A group that the quota will refuse arrives while another's nodes are starting. That one is not bought for again.
settings: {idle_timeout_minutes: 1}
node_types:
  w: {resources: {CPU: 4}, max_workers: 30, stock: 6, is_quota: true}
story:
  - {at: 0s, submit: {name: small, kind: placement_group, strategy: PACK, resources: {CPU: 1}, count: 12, runs: 1m}}
  - {at: 10s, submit: {name: large, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 10}}
  - {at: 5m, expect: {launched: 3, finished: 1, finding: type_fails}}
