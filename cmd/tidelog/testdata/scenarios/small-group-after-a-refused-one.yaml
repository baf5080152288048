# A quota has refused a large group for an hour. A group that it has room for does not wait out that back-off.
settings: {idle_timeout_minutes: 1}
node_types:
  w: {resources: {CPU: 4}, max_workers: 30, stock: 6, is_quota: true}
story:
  - {at: 0s, submit: {name: large, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 10}}
  - {at: 60m, submit: {name: small, kind: placement_group, strategy: PACK, resources: {CPU: 1}, count: 12, runs: 1m}}
  - {at: 63m, expect: {launched: 3, finished: 1, finding: type_fails}}
