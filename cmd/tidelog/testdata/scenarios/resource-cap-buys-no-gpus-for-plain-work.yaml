# The cap leaves 6 CPUs, which a GPU node would fit in. Plain work must not get one for that.
settings: {max_resources: {CPU: 38, GPU: 2}}
node_types:
  cpu: {resources: {CPU: 16}, max_workers: 10}
  gpu: {resources: {CPU: 2, GPU: 1}, max_workers: 10}
story:
  - {at: 0s, submit: {name: prepare, resources: {CPU: 1}, count: 100, runs: 30m}}
  - {at: 3m, expect: {launched: 2, launched_of: {cpu: 2}, waiting: {max_resources: 68}}}
  - {at: 4m, submit: {name: train, resources: {GPU: 1}, count: 5}}
  - {at: 8m, expect: {launched: 4, launched_of: {gpu: 2}, waiting: {max_resources: 67}}}
