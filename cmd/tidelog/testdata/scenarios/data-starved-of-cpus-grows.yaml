# A pipeline whose CPU stage cannot feed its GPUs gets plain nodes while it fills them, and then keeps one spare at most.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2}, max_workers: 10}
  gpu: {resources: {CPU: 2, GPU: 1}, running: 1, max_workers: 1}
story:
  - {at: 0s, submit: {name: Embed, kind: actor, ray_data: true, resources: {CPU: 1, GPU: 1}, count: 3}}
  - {at: 0s, submit: {name: Decode, kind: actor, ray_data: true, resources: {CPU: 1}, count: 7}}
  - {at: 30m, expect: {launched_of: {cpu: 4}, kept: {busy: 4, requested_resources: 1}, problems: 0}}
