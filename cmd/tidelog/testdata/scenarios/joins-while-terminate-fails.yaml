# A starting node is cancelled, the terminate call fails, and the node joins and takes work. It is then judged afresh.
node_types:
  worker: {resources: {CPU: 1}, max_workers: 1, boot: 30s}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, runs: 5m}, fault: {kind: terminate_fails, for: 1m}}
  - {at: 10s, edit_node_config: worker}
  - {at: 3m, expect: {kept: {busy: 1}, killed: 0}}
  - {at: 7m, expect: {finished: 1, killed: 0, removed: {outdated: 1}, workers: 0}}
