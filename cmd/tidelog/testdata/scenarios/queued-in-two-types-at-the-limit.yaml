# An untried type takes the places of queued pods, and is queued too. The first type cannot start either, so it does
# not take them back.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1, max_workers: 2}
node_types:
  reserved: {resources: {GPU: 1}, priority: 1}
  on-demand: {resources: {GPU: 1}}
story:
  - {at: 0s, fault: {kind: unschedulable, by: 40m}}
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 50m, expect: {launched: 4, finished: 2, removed: {replaced: 2, idle: 2}, finding: type_fails}}
