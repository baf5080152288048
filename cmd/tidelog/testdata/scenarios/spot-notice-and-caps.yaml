# The doomed node counts towards neither the cap nor the minimum.
settings: {max_cost_per_hour: 1}
node_types:
  spot: {resources: {CPU: 8}, min_workers: 1, max_workers: 4, price_per_hour: 1, running: 1}
story:
  - {at: 1m, fault: {kind: spot_notice}}
  - {at: 1m10s, expect: {launched: 1}}
  - {at: 5m, expect: {launched: 1, workers: 1, removed: {interrupted: 1}}}
