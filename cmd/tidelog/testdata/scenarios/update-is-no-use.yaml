# An update that fails again and again restarts Ray each time. The node is idle all the same, and goes on time.
updaters: true
settings: {idle_timeout_minutes: 20, backoff_max_s: 60}
node_types:
  worker: {resources: {CPU: 1}, running: 1}
story:
  - {at: 1m, edit_commands: worker, fault: {kind: setup_fails}}
  - {at: 19m, expect: {workers: 1}}
  - {at: 21m, expect: {workers: 0, removed: {idle: 1}, finding: node_stuck}}
