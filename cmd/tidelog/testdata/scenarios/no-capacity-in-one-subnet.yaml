# The next subnet is tried before the type backs off.
node_types:
  spot: {resources: {CPU: 4}, priority: 1, subnets: [a, b, c]}
  steady: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: no_capacity, type: spot, times: 2}, submit: {resources: {CPU: 4}}}
  - {at: 3s, expect: {launched_of: {spot: 1, steady: 0}}}
