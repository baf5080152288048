# The nodes have more than the config says, and launches are planned by the config. So must the cure be.
node_types:
  worker: {resources: {CPU: 8}, shows: {resources: {CPU: 16}}, max_workers: 2, running: 1}
story:
  - {at: 0s, submit: {kind: actor, resources: {CPU: 16}}}
  - {at: 1m, submit: {kind: placement_group, count: 6, resources: {CPU: 8}, runs: 1m}}
  - {at: 5m, expect: {finding: work_cannot_run, mentions: ["`max_workers: 7`"]}}
  - {at: 5m, set: {node_types.worker.max_workers: 7}}
  - {at: 15m, expect: {finished: 1, problems: 0}}
