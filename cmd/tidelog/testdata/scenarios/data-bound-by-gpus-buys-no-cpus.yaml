# A pipeline that waits for its GPUs asks for more of every shape. Plain nodes would only stand idle.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2}, max_workers: 5}
  gpu: {resources: {CPU: 2, GPU: 1}, running: 1, max_workers: 1}
story:
  - {at: 0s, submit: {name: Embed, kind: actor, ray_data: true, resources: {CPU: 1, GPU: 1}, count: 3}}
  - {at: 20m, expect: {launched_of: {cpu: at most 1}, workers: 1, problems: 0}}
