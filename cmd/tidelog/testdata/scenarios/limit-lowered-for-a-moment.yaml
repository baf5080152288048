# A group loses its starting nodes to a limit that is soon raised again. That is not held against their type.
settings: {max_workers: 4}
node_types:
  slow: {resources: {CPU: 4}, boot: 2m}
  other: {resources: {special: 1}}
story:
  - {at: 0s, submit: {kind: placement_group, strategy: STRICT_SPREAD, resources: {CPU: 4}, count: 2, runs: 1m}}
  - {at: 10s, submit: {resources: {special: 1}, runs: 1m}}
  - {at: 20s, set: {max_workers: 1}}
  - {at: 1m, set: {max_workers: 4}}
  - {at: 6m, expect: {finished: 2}}
