# The nodes for a minimum never boot. Work does not wait for each of them in turn.
node_types:
  broken: {resources: {CPU: 8}, min_workers: 2}
  steady: {resources: {CPU: 8}}
story:
  - {at: 0s, fault: {kind: slow_boot, type: broken, by: 100h}}
  - {at: 20m, submit: {resources: {CPU: 1}, runs: 1m}}
  - {at: 22m, expect: {finished: 1, finding: slow_boot}}
