# A new head never hears from the pinned node, which holds the only place.
settings: {max_workers: 1}
node_types:
  worker: {resources: {CPU: 1}, running: 1}
story:
  - {at: 10s, operator: {action: pin}}
  - {at: 1m, fault: {kind: head_restarts}}
  - {at: 2m, submit: {resources: {CPU: 1}, runs: 1m}}
  - {at: 10m, expect: {finished: 0, problems: 1, mentions: [only its pin keeps it], finding: pinned}}
