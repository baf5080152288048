# Nodes in the first subnet never join. The next try is in the second, and so are later launches.
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b], start_timeout_s: 120}
story:
  - {at: 0s, fault: {kind: slow_boot, subnet: a, by: 100h}, submit: {resources: {CPU: 4}}}
  - {at: 20m, submit: {resources: {CPU: 4}}}
  - {at: 22m, expect: {workers: 2, launched_in: {a: 1, b: 2}, problems: 0, mentions: [failed in a]}}
