# The other nodes have room for the bundle, and may not take it.
settings: {idle_timeout_minutes: 1}
node_types:
  w: {resources: {CPU: 8}, max_workers: 4}
story:
  - {at: 0s, submit: {name: t, kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 2}, count: 3, runs: 30m}}
  - {at: 5m, fault: {kind: spot_notice, times: 1}}
  - {at: 6m, expect: {launched: 4}}
  - {at: 50m, expect: {finished: 1, killed: 1}}
