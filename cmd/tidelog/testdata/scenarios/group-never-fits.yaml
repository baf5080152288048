# The group needs 3 nodes, and both limits are 2.
settings: {max_workers: 2}
node_types:
  worker: {resources: {CPU: 4}, max_workers: 2}
story:
  - {at: 0s, submit: {kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 3}}
  - {at: 1h, expect: {launched: 0, mentions: ["it needs 3 nodes, but max_workers of type worker is 2 and the cluster's max_workers is 2"], finding: work_cannot_run}}
