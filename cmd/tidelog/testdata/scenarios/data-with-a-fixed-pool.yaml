# A pipeline that keeps its GPUs full asks for more even if it cannot use them. It is offered a spare node ever more
# seldom, and the next job is offered one at once.
settings: {idle_timeout_minutes: 1}
node_types:
  gpu: {resources: {CPU: 2, GPU: 1}, max_workers: 10}
story:
  - {at: 0s, submit: {name: Embed, kind: actor, ray_data: true, resources: {GPU: 1}}}
  # This stage never gets to run, so the job goes on asking.
  - {at: 0s, submit: {name: wait, ray_data: true, resources: {licence: 1}}}
  - {at: 8m, expect: {launched: 2, workers: 1}}
  - {at: 2h, expect: {launched: 5, workers: 1}}
  - {at: 2h, finish: wait}
  - {at: 2h, finish: Embed}
  - {at: 2h5m, submit: {name: Rank, kind: actor, ray_data: true, resources: {GPU: 1}, count: 3}}
  - {at: 2h10m, expect: {kept: {busy: 3}, finding: launch_loop, problems: 0}}
