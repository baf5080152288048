# A host that is taken off worker_ips finishes its work, and then goes at once.
settings: {idle_timeout_minutes: 60}
node_types:
  worker: {resources: {CPU: 1}, running: 2}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, runs: 10m}}
  - {at: 1m, fault: {kind: delisted}}
  - {at: 9m, expect: {workers: 2, mentions: ["is due to go (delisted), and stays while it is in use"]}}
  - {at: 10m5s, expect: {workers: 1, finished: 1, removed: {delisted: 1}, finding: over_limit}}
