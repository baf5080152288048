# The tasks select the dearer type, so a spot node would be bought for nothing.
settings: {idle_timeout_minutes: 1, consolidate: true, return_to_preferred_s: 600}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1, priority: 1}
  od: {resources: {CPU: 8}, labels: {m: od}, max_workers: 4, price_per_hour: 3}
story:
  - {at: 0s, submit: {name: t, resources: {CPU: 4}, count: 2, runs: 15m, label_selector: {m: od}}}
  - {at: 14m, submit: {name: t2, resources: {CPU: 4}, count: 2, runs: 15m, label_selector: {m: od}}}
  - {at: 28m, submit: {name: t3, resources: {CPU: 4}, count: 2, runs: 15m, label_selector: {m: od}}}
  - {at: 1h, expect: {launched_of: {spot: 0}}}
