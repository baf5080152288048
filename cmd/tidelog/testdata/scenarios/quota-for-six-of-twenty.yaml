# A call above the quota is refused whole. One subnet is wrong, a reply is lost, and the daemon dies on the way.
node_types:
  worker: {resources: {CPU: 4}, min_workers: 20, stock: 6, is_quota: true, subnets: [a, b]}
story:
  - {at: 0s, fault: {kind: refused, subnet: a}}
  - {at: 0s, fault: {kind: lost_reply, times: 1}}
  - {at: 2s, fault: {kind: daemon_crashes, for: 2s}}
  - {at: 15s, expect: {workers: 6, launched: 6}}
  - {at: 10m, expect: {launched: 6, finding: type_fails, mentions: [VcpuLimitExceeded]}}
