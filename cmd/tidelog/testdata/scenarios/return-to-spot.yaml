# Spot is sold out at first. Later its nodes start beside the others, which go once their tasks have ended.
settings: {return_to_preferred_s: 600, consolidate: true}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 0.3}
  on_demand: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1}
story:
  - {at: 0s, fault: {kind: no_capacity, type: spot, for: 5m}}
  - {at: 0s, submit: {name: first, resources: {CPU: 1}, count: 16, runs: 14m}}
  - {at: 4m, expect: {launched_of: {on_demand: 2}}}
  - {at: 13m, expect: {launched_of: {spot: 2}, workers: 4}}
  - {at: 14m, submit: {name: second, resources: {CPU: 1}, count: 16}}
  - {at: 17m, expect: {workers: 2, launched: 4, killed: 0, removed: {replaced: 2}}}
