# The cap has room for three nodes. The rest of the work waits, and runs once the cap is raised.
settings: {max_cost_per_hour: 10}
node_types:
  gpu: {resources: {CPU: 8, GPU: 1}, max_workers: 20, price_per_hour: 3.06}
story:
  - {at: 0s, submit: {name: train, resources: {GPU: 1}, count: 6}}
  - {at: 3m, expect: {workers: 3, launched: 3, waiting: {max_cost: 3}}}
  - {at: 4m, set: {max_cost_per_hour: 18.36}}
  - {at: 6m, expect: {workers: 6, launched: 6}}
  - {at: 7m, set: {max_cost_per_hour: 1}}
  - {at: 20m, expect: {workers: 6, killed: 0}}
