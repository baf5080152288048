# The running workers may already cost more than the cap, so nothing is bought until their price is known.
settings: {max_cost_per_hour: 10, idle_timeout_minutes: 60}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 9, price_per_hour: 1}
  gpu: {resources: {GPU: 1}, max_workers: 9, cloud_price: 4, running: 2}
story:
  - {at: 0s, fault: {kind: prices_denied, for: 10m}}
  - {at: 0s, submit: {name: train, resources: {GPU: 1}, count: 2}}
  - {at: 10s, submit: {name: work, resources: {CPU: 4}, count: 5}}
  - {at: 9m, expect: {launched: 0, finding: type_unpriced, mentions: [has workers and no price]}}
  - {at: 25m, expect: {launched: 2, waiting: {max_cost: 3}, finding: work_waits}}
