# Someone else's training fills a GPU node. That is no reason to give a CPU-only Ray Data job another.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2}, max_workers: 2}
  gpu: {resources: {CPU: 8, GPU: 8}, max_workers: 4}
story:
  - {at: 0s, submit: {name: tokenize, ray_data: true, resources: {CPU: 1}, count: 100, runs: 5m}}
  - {at: 2m, submit: {name: Trainer, kind: actor, resources: {GPU: 1}, count: 8}}
  - {at: 20m, expect: {launched_of: {cpu: 2, gpu: 1}, finding: none}}
