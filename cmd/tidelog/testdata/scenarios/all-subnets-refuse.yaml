# The type backs off after each full round, for the shortage and not for the subnet that is wrong.
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b]}
story:
  - {at: 0s, fault: {kind: refused, subnet: b}}
  - {at: 0s, fault: {kind: no_capacity, subnet: a, for: 20s}, submit: {resources: {CPU: 4}}}
  - {at: 5s, expect: {launched: 0, problems: 0, waiting: {type_unavailable: 1}, mentions: [InsufficientInstanceCapacity]}}
  - {at: 1m, expect: {launched_in: {a: 1}}}
