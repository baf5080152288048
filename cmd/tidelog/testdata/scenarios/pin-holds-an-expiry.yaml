settings: {leak_expiry_s: 600, idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 1}, max_workers: 4}
story:
  - {at: 0s, submit: {name: Cache, kind: actor, namespace: etl, resources: {CPU: 1}, job_ends: 2m}}
  - {at: 3m, operator: {action: pin, for: 20m}}
  - {at: 23m30s, expect: {workers: 1, kept: {idle_timeout_not_reached: 1}}}
  - {at: 25m, expect: {workers: 0, finding: held_by_ended_job}}
