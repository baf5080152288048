# A GPU node goes idle beside a pipeline, too soon to show that the pipeline wants no more. That does not hold it back.
settings: {idle_timeout_minutes: 0.5}
node_types:
  small: {resources: {CPU: 2, GPU: 1}, running: 1, max_workers: 1}
  large: {resources: {CPU: 4, GPU: 2}, running: 1, boot: 90s, max_workers: 3}
story:
  - {at: 0s, submit: {name: Embed, kind: actor, ray_data: true, resources: {GPU: 2}, count: 2}}
  - {at: 5m, expect: {kept: {busy: 2}}}
