# Instances are granted and then end for want of capacity. The next subnet is used at once, and the first again later.
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b], priority: 1}
  other: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: taken_back, subnet: a, for: 5m}, submit: {resources: {CPU: 4}, count: 2}}
  - {at: 12s, expect: {workers: 2, launched_in: {a: 2, b: 2}, launched_of: {other: 0}, mentions: [failed in a]}}
  - {at: 2m, submit: {resources: {CPU: 4}}}
  - {at: 3m, expect: {launched_in: {a: 2, b: 3}}}
  - {at: 12m, submit: {resources: {CPU: 4}}}
  - {at: 13m, expect: {workers: 4, launched_in: {a: 3, b: 3}, problems: 0}}
