# GPU nodes are running when a CPU-only Ray Data job begins. Its echo of them, first as shapes and then as all that
# they have free, neither keeps nor multiplies them, also once they are gone.
settings: {idle_timeout_minutes: 2}
node_types:
  cpu: {resources: {CPU: 2}, labels: {kind: cpu}, shows: {resources: {memory: 3000000000}}, running: 1, max_workers: 2}
  gpu: {resources: {CPU: 8, GPU: 8}, shows: {resources: {memory: 7000000000}}, running: 2, max_workers: 4}
story:
  - {at: 0s, submit: {name: tokenize, ray_data: true, resources: {CPU: 1}, label_selector: {kind: cpu}, count: 4, runs: 40m}}
  - {at: 30m, expect: {launched: 1, launched_of: {cpu: 1}, workers: 2, removed: {idle: 2}, finding: none, problems: 0}}
