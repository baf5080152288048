# The GPU type has no price, so the total leaves its hours out.
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 1, price_per_hour: 0.38}
  gpu: {resources: {CPU: 8, GPU: 8}, max_workers: 8}
story:
  - {at: 0s, submit: {name: prep, resources: {CPU: 8}, count: 1, runs: 2h}}
  - {at: 2m, submit: {name: train, resources: {CPU: 8, GPU: 8}, count: 8, runs: 2h}}
  - {at: 2h15m, expect: {workers: 0}}
