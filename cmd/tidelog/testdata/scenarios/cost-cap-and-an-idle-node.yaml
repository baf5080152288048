# An idle node gives up its share of the cap to work that needs another type, long before its idle timeout.
settings: {max_cost_per_hour: 4, idle_timeout_minutes: 60}
node_types:
  cpu: {resources: {CPU: 32}, max_workers: 4, price_per_hour: 1.5, running: 2}
  gpu: {resources: {CPU: 8, GPU: 1}, max_workers: 4, price_per_hour: 2}
story:
  - {at: 1m, submit: {name: train, resources: {GPU: 1}, runs: 5m}}
  - {at: 10m, expect: {finished: 1, launched: 1, workers: 2, removed: {replaced: 1}}}
