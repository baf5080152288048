settings: {max_node_age_s: 600, idle_timeout_minutes: 60}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 4}
story:
  - {at: 0s, submit: {name: long, resources: {CPU: 1}, runs: 25m}}
  - {at: 20m, expect: {workers: 1, kept: {busy: 1}}}
  - {at: 27m, expect: {finished: 1, killed: 0, launched: 1, workers: 0, removed: {max_age: 1}}}
