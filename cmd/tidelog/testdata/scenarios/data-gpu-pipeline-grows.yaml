# Ray Data submits no more GPU actors than fit, so a pipeline grows by its echo alone: from no GPU node, a node at a
# time, and of the cheaper type. It stops at a node that it does not fill.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2}, max_workers: 1}
  small: {resources: {CPU: 4, GPU: 2}, max_workers: 10}
  large: {resources: {CPU: 64, GPU: 8}, max_workers: 10}
story:
  - {at: 0s, submit: {name: Embed, kind: actor, ray_data: true, resources: {CPU: 1, GPU: 1}, count: 5}}
  - {at: 20m, expect: {launched_of: {small: 3, large: 0}, finding: none, problems: 0}}
  - {at: 20m, finish: Embed}
  - {at: 25m, expect: {workers: 0, killed: 0}}
