# The leftovers have no names, and a running job owns an actor from their node. The cure must say what --force would end.
node_types:
  worker: {resources: {CPU: 4}, running: 2}
story:
  - {at: 0s, submit: {name: parent, resources: {CPU: 1}, runs: 10s, job: train, owns: {kind: actor, resources: {CPU: 4}}}}
  - {at: 0s, submit: {name: Cache, kind: actor, count: 2, resources: {CPU: 1}, job: etl, job_ends: 1m}}
  - at: 10m
    expect: {finding: held_by_ended_job, mentions: ["ray list actors", "with all that other jobs own from there"]}
