# Each preferred type gets one try; once both have missed their deadline (30m), the healthy type runs the task.
node_types:
  spot_a: {resources: {CPU: 8}, priority: 2, price_per_hour: 0.10}
  spot_b: {resources: {CPU: 8}, priority: 2, price_per_hour: 0.11}
  steady: {resources: {CPU: 8}, price_per_hour: 0.40}
story:
  - {at: 0s, fault: {kind: slow_boot, type: spot_a, by: 100h}}
  - {at: 0s, fault: {kind: slow_boot, type: spot_b, by: 100h}}
  - {at: 1s, submit: {resources: {CPU: 8}, runs: 1m}}
  - {at: 40m, expect: {finished: 1, finding: slow_boot}}
