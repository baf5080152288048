# A lost node that may stay for good fills the limit. It gives its place to the work that waits.
settings: {heartbeat_timeout_s: inf, max_workers: 1}
node_types:
  worker: {resources: {CPU: 8}, running: 1}
story:
  - {at: 20s, fault: {kind: raylet_dies}}
  - {at: 10m, expect: {workers: 1, launched: 0}}
  - {at: 10m, submit: {resources: {CPU: 8}, runs: 1m}}
  - {at: 13m, expect: {finished: 1, removed: {lost_contact: 1}}}
