# One group is larger than max_workers. Of the next, only six nodes in eight are ever to be had.
settings: {max_workers: 10}
node_types:
  scarce: {resources: {CPU: 8}, stock: 6, ignores_whole: true}
story:
  - {at: 0s, submit: {name: huge, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 8}, count: 11}}
  - {at: 30s, expect: {problems: 1, finding: work_cannot_run, mentions: [it needs 11 nodes]}}
  - {at: 2m, finish: huge}
  - {at: 3m, submit: {kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 8}, count: 8}}
  - {at: 2h, expect: {problems: at least 1, mentions: [for nodes that cannot be had], finding: type_fails}}
