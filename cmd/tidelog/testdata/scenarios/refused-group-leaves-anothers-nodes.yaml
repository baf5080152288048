# The preferred type's quota has room for the small group alone. The large one takes none of the nodes that are
# starting for it. The other type lacks one node for it, so none of that is bought.
settings: {idle_timeout_minutes: 1}
node_types:
  w: {resources: {CPU: 4}, max_workers: 20, priority: 5, stock: 6, is_quota: true}
  v: {resources: {CPU: 4}, max_workers: 20, stock: 9}
story:
  - {at: 0s, submit: {name: large, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 10}}
  - {at: 0s, submit: {name: small, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 3}}
  - {at: 5s, expect: {launched_of: {w: 3, v: 0}, finding: type_fails}}
