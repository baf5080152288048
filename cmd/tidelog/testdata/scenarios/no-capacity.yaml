# The preferred spot type is sold out. The other is launched at once, and spot is tried again later.
node_types:
  spot: {resources: {CPU: 4}, priority: 1, price_per_hour: 0.12}
  steady: {resources: {CPU: 4}, price_per_hour: 0.38}
story:
  - {at: 0s, fault: {kind: no_capacity, type: spot, for: 1m}, submit: {resources: {CPU: 4}, count: 2}}
  - {at: 2s, expect: {launched_of: {spot: 0, steady: 2}, mentions: [InsufficientInstanceCapacity, next try in]}}
  - {at: 2m, submit: {resources: {CPU: 4}}}
  - {at: 3m, expect: {launched_of: {spot: 1, steady: 2}}}
