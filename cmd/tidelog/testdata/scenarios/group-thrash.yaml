# One node of a STRICT_SPREAD group boots five minutes late. The early ones wait for it.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: slow_boot, times: 1, by: 5m}}
  - {at: 0s, submit: {name: ring, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 2}, count: 4, runs: 1m}}
  - {at: 5m, expect: {kept: {pending_placement_group: 3, starting: 1}}}
  - {at: 9m, expect: {finished: 1, launched: 4, workers: 0}}
