# What an idle node owns cannot be looked up. It stays, status says so, and it goes once the look-up works.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 1}, running: 1}
story:
  - {at: 0s, fault: {kind: owners_unknown, for: 10m}}
  - {at: 9m, expect: {workers: 1, problems: 1, mentions: [what it owns elsewhere cannot be looked up]}}
  - {at: 12m, expect: {workers: 0, problems: 0, finding: node_stuck}}
