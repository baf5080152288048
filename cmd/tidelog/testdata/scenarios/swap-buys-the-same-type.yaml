# A request fills the cluster with CPU nodes while an actor waits for a GPU. A free GPU node can serve both, and the
# place that is made for it does not go to another CPU node.
settings: {max_workers: 10, idle_timeout_minutes: 0}
node_types:
  large: {resources: {CPU: 8, GPU: 4}, max_workers: 10, price_per_hour: 1}
  cpu: {resources: {CPU: 4}, min_workers: 2, max_workers: 8, price_per_hour: 3}
  free: {resources: {CPU: 8, GPU: 2}, min_workers: 2, max_workers: 4, price_per_hour: 0}
story:
  - {at: 2m, request: [{resources: {CPU: 3}, count: 12}]}
  - {at: 5m, submit: {name: actors, kind: actor, resources: {CPU: 0.5, GPU: 0.75}, count: 5}}
  - {at: 8m, expect: {launched: 11, workers: 9, killed: 0}}
