# Two groups are too large for one limit, and one edit lets both run.
node_types:
  worker: {resources: {CPU: 4}, max_workers: 2}
story:
  - {at: 0s, submit: {name: a, kind: placement_group, count: 3, resources: {CPU: 4}, runs: 1m, job: first}}
  - {at: 0s, submit: {name: b, kind: placement_group, count: 4, resources: {CPU: 4}, runs: 1m, app: chat}}
  - {at: 10m, expect: {finding: work_cannot_run, problems: 1, mentions: ["`max_workers: 4`", "apps     chat"]}}
  - {at: 10m, set: {node_types.worker.max_workers: 4}}
  - {at: 30m, expect: {finished: 2, problems: 0}}
