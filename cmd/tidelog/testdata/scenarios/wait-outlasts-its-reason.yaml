# Work waits at one limit and then at another. The change of its reason must not restart its wait.
node_types:
  worker: {resources: {CPU: 4}, max_workers: 3, running: 3}
story:
  - {at: 0s, submit: {kind: actor, count: 3, resources: {CPU: 4}}}
  - {at: 1m, submit: {name: train, kind: placement_group, count: 2, resources: {CPU: 4}}}
  - {at: 10m, set: {node_types.worker.max_workers: 9, max_workers: 3}}
  - {at: 19m, expect: {finding: work_waits, problems: 1}}
