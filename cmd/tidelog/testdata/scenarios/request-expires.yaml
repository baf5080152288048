# Each driver that runs starts the time again.
settings: {request_expiry_s: 600, idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 4}
story:
  - {at: 0s, request: [{resources: {CPU: 1}, count: 8}]}
  - {at: 8m, submit: {name: work, resources: {CPU: 1}, runs: 1m}}
  - {at: 18m, expect: {workers: 2}}
  - {at: 22m, expect: {workers: 0}}
