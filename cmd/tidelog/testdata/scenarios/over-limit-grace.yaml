# With over_limit_grace_s the limit is hard: busy nodes above it go when the grace has run out, and not before.
settings: {over_limit_grace_s: 600}
node_types:
  worker: {resources: {CPU: 1}, running: 4}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 4}}
  - {at: 1m, set: {max_workers: 2}}
  - {at: 5m, fault: {kind: daemon_crashes}}
  - {at: 10m55s, expect: {workers: 4, mentions: [or it is evicted at]}}
  - {at: 11m10s, expect: {workers: 2, killed: 2, removed: {max_workers: 2}, finding: over_limit}}
