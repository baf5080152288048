# Every type has GPUs, so a CPU-only Ray Data job has to grow by one of them: the cheapest.
settings: {idle_timeout_minutes: 1}
node_types:
  small: {resources: {CPU: 4, GPU: 1, memory: 17179869184}, max_workers: 3, price_per_hour: 0.53}
  large: {resources: {CPU: 96, GPU: 8, memory: 1236950581248}, max_workers: 3, price_per_hour: 32.77}
story:
  - {at: 0s, submit: {name: tokenize, ray_data: true, resources: {CPU: 1}, count: 200, runs: 5m}}
  - {at: 20m, expect: {launched_of: {small: 3, large: 0}, finding: none}}
