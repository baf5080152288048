# The next task comes long after the idle timeout. Without the successor it would reopen the dearer node.
settings: {consolidate: true, return_to_preferred_s: 600, idle_timeout_minutes: 1}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1, stock: 0}
  on_demand: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 3}
story:
  - {at: 0s, submit: {name: first, resources: {CPU: 2}, runs: 30m}}
  - {at: 5m, stock: {spot: 4}}
  - {at: 20m, expect: {kept: {replacement: 1}}}
  - {at: 25m, submit: {name: second, resources: {CPU: 2}, runs: 30m}}
  - {at: 32m, expect: {workers: 1, launched: 2, removed: {replaced: 1}}}
