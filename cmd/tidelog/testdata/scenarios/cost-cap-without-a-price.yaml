# Under a cap, a type whose price cannot be looked up is not bought.
settings: {max_cost_per_hour: 100}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 9, cloud_price: 1}
story:
  - {at: 0s, fault: {kind: prices_denied, for: 3m}}
  - {at: 10s, submit: {name: work, resources: {CPU: 1}, runs: 1m}}
  - {at: 2m, expect: {launched: 0, waiting: {max_cost: 1}}}
  - {at: 10m, expect: {finished: 1}}
