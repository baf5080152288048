# GPU nodes never boot. A CPU task would fit beside the GPU work on the next try, and gets a healthy node instead.
node_types:
  gpu: {resources: {CPU: 8, GPU: 2}, price_per_hour: 1}
  cpu: {resources: {CPU: 4}, price_per_hour: 0.1}
story:
  - {at: 0s, fault: {kind: slow_boot, type: gpu, by: 100h}}
  - {at: 0s, submit: {resources: {CPU: 1, GPU: 1}, count: 2}}
  - {at: 15m5s, submit: {resources: {CPU: 2}, runs: 1s}}
  - {at: 17m, expect: {finished: 1, launched_of: {cpu: 1}, finding: slow_boot}}
