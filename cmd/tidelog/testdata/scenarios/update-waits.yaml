# An update that restarts Ray waits for a pause, a pin, work and the budget, and a task that races it is spared.
updaters: true
settings: {idle_timeout_minutes: 600}
node_types:
  worker: {resources: {CPU: 1}, running: 4}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, runs: 30m}}
  - {at: 1m, operator: {action: pin, skip: 1}}
  - {at: 1m, operator: {action: pause, for: 5m}}
  - {at: 2m, edit_commands: worker, fault: {kind: task_races_drain, times: 1}}
  - {at: 5m, expect: {kept: {updating: 0}, mentions: ["restarts Ray: paused", "waits on 4 nodes"]}}
  - {at: 6m30s, expect: {kept: {updating: 0}, mentions: ["restarts Ray: removal_budget"]}}
  - {at: 7m10s, expect: {kept: {updating: 1}}}
  - {at: 15m, expect: {mentions: ["restarts Ray: busy", "restarts Ray: pinned", "waits on 2 nodes"]}}
  - {at: 30m10s, expect: {finished: at least 1, kept: {updating: 1}}}
  - {at: 35m, expect: {workers: 4, launched: 0, mentions: ["waits on 1 node"]}}
