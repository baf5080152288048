# The task outlasts the successor, which goes after an hour. Its node is then the only one, and is open.
settings: {consolidate: true, return_to_preferred_s: 3600, idle_timeout_minutes: 1}
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1, stock: 0}
  on_demand: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 3}
story:
  - {at: 0s, submit: {name: long, resources: {CPU: 2}}}
  - {at: 5m, stock: {spot: 4}}
  - {at: 1h30m, expect: {workers: 2, closed: 1}}
  - {at: 2h10m, expect: {workers: 1, closed: 0, finding: dear_stand_in}}
