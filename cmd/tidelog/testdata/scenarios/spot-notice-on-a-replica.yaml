# What is left of the replica must not put its replacement above the limit, where the grace would end its work.
settings: {idle_timeout_minutes: 1, over_limit_grace_s: 300}
node_types:
  s: {resources: {CPU: 8, TPU: 4}, hosts: 2, max_workers: 2}
story:
  - {at: 0s, submit: {name: t, kind: placement_group, strategy: STRICT_SPREAD, resources: {TPU: 4}, count: 2, runs: 30m}}
  - {at: 5m, fault: {kind: spot_notice, times: 1}}
  - {at: 11m, expect: {killed: 1}}
  - {at: 13m, expect: {killed: 1}}
  - {at: 90m, expect: {finished: 1, killed: 1, finding: node_stuck}}
