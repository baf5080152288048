# Nodes that never boot fill a quota, whose refusals run up the back-off. Their end frees the quota, so another subnet
# is tried at once.
node_types:
  w: {resources: {CPU: 4}, min_workers: 20, max_workers: 20, stock: 6, is_quota: true, subnets: [a, b, c]}
story:
  - {at: 0s, fault: {kind: slow_boot, subnet: a, by: 10h}}
  - {at: 19m, expect: {kept: {min_workers: 6}, finding: type_fails}}
