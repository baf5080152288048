# The pin keeps a node whose raylet has gone. Its replacement must not go as above the limit.
settings: {idle_timeout_minutes: 1}
node_types:
  w: {resources: {CPU: 8}, max_workers: 1, min_workers: 1, price_per_hour: 2}
story:
  - {at: 2m, operator: {action: pin}}
  - {at: 3m, fault: {kind: drained, by: 1m}}
  - {at: 30m, expect: {workers: 2, launched: 2}}
