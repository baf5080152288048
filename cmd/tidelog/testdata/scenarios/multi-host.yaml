# The hosts of a replica come and go together.
settings: {idle_timeout_minutes: 1}
node_types:
  slice: {resources: {TPU: 4}, hosts: 4, max_workers: 8}
story:
  - {at: 0s, submit: {resources: {TPU: 4}, runs: 10m}}
  - {at: 5m, expect: {launched: 4, kept: {busy: 1, replica_in_use: 3}}}
  - {at: 13m, expect: {launched: 4, workers: 0, removed: {idle: 4}}}
  - {at: 14m, submit: {resources: {TPU: 4}, count: 4}}
  - {at: 16m, operator: {action: remove, force: true}}
  - {at: 16m10s, expect: {removed: {operator: 1}, killed: 1, workers: 7}}
