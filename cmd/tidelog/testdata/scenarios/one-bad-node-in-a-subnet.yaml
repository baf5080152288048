# One node fails before the others of its launch join, and one after. Neither says anything about the subnet.
updaters: true
node_types:
  worker: {resources: {CPU: 4}, subnets: [a, b], start_timeout_s: 120}
story:
  - {at: 0s, fault: {kind: setup_fails, times: 1}}
  - {at: 0s, fault: {kind: slow_boot, times: 1, by: 100h}, submit: {resources: {CPU: 4}, count: 4}}
  - {at: 15m, submit: {resources: {CPU: 4}}}
  - {at: 20m, expect: {workers: 5, launched_in: {a: at least 6, b: at most 1}}}
