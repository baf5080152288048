# A node stores objects of a running job, and runs only a leftover. Neither may hide the other.
node_types:
  worker: {resources: {CPU: 4}, running: 1}
story:
  - {at: 0s, submit: {name: Cache, kind: actor, namespace: prod, resources: {CPU: 1}, job: etl, job_ends: 1m}}
  - {at: 0s, submit: {name: blocks, kind: objects, job: train}}
  - {at: 10m, expect: {finding: held_by_ended_job, mentions: ["ray.kill(ray.get_actor("]}}
  - {at: 10m, finish: Cache}
  - {at: 45m, expect: {finding: held_by_objects}}
