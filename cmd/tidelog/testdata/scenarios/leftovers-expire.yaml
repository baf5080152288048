# What the ended job left is ended an hour after the warning. Serve's replica stays.
settings: {leak_expiry_s: 3600, idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 1}, max_workers: 4}
story:
  - {at: 0s, submit: {name: Cache, kind: actor, namespace: etl, resources: {CPU: 1}, job_ends: 5m}}
  - {at: 0s, submit: {name: group, kind: placement_group, resources: {CPU: 1}, job_ends: 5m}}
  - {at: 0s, submit: {name: Model, kind: actor, app: shop, resources: {CPU: 1}, job_ends: 5m}}
  - {at: 1h4m, expect: {workers: 3}}
  - {at: 1h8m, expect: {workers: 1, removed: {idle: 2}, finding: held_by_ended_job}}
