# A task lands between the idle report and the drain, and an actor uses no resources. Neither node is lost.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 2}, running: 2}
story:
  - {at: 0s, fault: {kind: task_races_drain, times: 1}, submit: {name: Listener, kind: actor}}
  - {at: 61s, expect: {workers: 2, kept: {busy: 1, drain_refused: 1}, mentions: [actor Listener]}}
  - {at: 3m, expect: {workers: 1, killed: 0}}
