# Idle nodes that a request keeps move to the cheaper type once it can be had again.
settings: {idle_timeout_minutes: 1, consolidate: true, return_to_preferred_s: 600}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1, priority: 1, stock: 0}
  od: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 3}
story:
  - {at: 0s, request: [{resources: {CPU: 8}, count: 2}]}
  - {at: 5m, stock: {spot: 4}}
  - {at: 3h, expect: {launched_of: {spot: 2}, finding: held_by_request_resources}}
