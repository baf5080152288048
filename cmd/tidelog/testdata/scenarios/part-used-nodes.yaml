# After a spike, two GPU nodes each keep a quarter of a GPU for five hours. One node would do.
settings: {idle_timeout_minutes: 1}
node_types:
  g: {resources: {CPU: 8, GPU: 1}, max_workers: 4, price_per_hour: 1.2}
story:
  - {at: 0s, submit: {name: keep1, kind: actor, resources: {GPU: 0.25}}}
  - {at: 1m, submit: {name: spike, kind: actor, resources: {GPU: 0.25}, count: 3}}
  - {at: 2m, submit: {name: keep2, kind: actor, resources: {GPU: 0.25}}}
  - {at: 10m, finish: spike}
  - {at: 5h, expect: {workers: 2, finding: mostly_unused}}
