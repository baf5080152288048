# The price is entered after two hours of use.
node_types:
  gpu: {resources: {GPU: 8}, max_workers: 1}
story:
  - {at: 0s, submit: {name: train, resources: {GPU: 8}, count: 1, runs: 2h10m}}
  - {at: 2h, set: {node_types.gpu.price_per_hour: 32}}
  - {at: 2h20m, expect: {workers: 0}}
