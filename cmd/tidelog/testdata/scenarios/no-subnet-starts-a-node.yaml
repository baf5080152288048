# One subnet takes every grant back and the other refuses, so launches must slow down.
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b]}
story:
  - {at: 0s, fault: {kind: refused, subnet: b}}
  - {at: 0s, fault: {kind: taken_back, subnet: a}, submit: {resources: {CPU: 4}}}
  - {at: 1h, expect: {launched: at most 14, finding: type_fails}}
