# One subnet is sold out for a moment and the next is refused for good. The launch after that starts at the first.
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b, c]}
story:
  - {at: 0s, fault: {kind: refused, subnet: b}}
  - {at: 0s, fault: {kind: no_capacity, subnet: a, times: 1}, submit: {resources: {CPU: 4}}}
  - {at: 3s, expect: {launched_in: {a: 0, c: 1}, problems: 0, mentions: [node type worker failed in b]}}
  - {at: 1m, submit: {resources: {CPU: 4}}}
  - {at: 2m, expect: {launched_in: {a: 1, c: 1}, problems: 0}}
