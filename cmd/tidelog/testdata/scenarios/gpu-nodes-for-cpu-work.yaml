# Four one-GPU tasks fit one GPU node. At the cluster's limit, CPU work must not get more of them.
settings: {max_workers: 4}
node_types:
  cpu: {resources: {CPU: 8}, price_per_hour: 0.4}
  gpu: {resources: {CPU: 96, GPU: 8}, price_per_hour: 32}
story:
  - {at: 0s, submit: {resources: {GPU: 1}, count: 4, runs: 5m}}
  - {at: 0s, submit: {resources: {CPU: 1}, count: 1000, runs: 5m}}
  - {at: 20s, expect: {launched_of: {gpu: 1}}}
