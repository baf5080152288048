# A pod that cannot be scheduled stays, in case it can later, while another group serves the work.
settings: {idle_timeout_minutes: 1}
node_types:
  preferred: {resources: {CPU: 4}, priority: 1}
  other: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: unschedulable, type: preferred}, submit: {resources: {CPU: 4}, runs: 1h}}
  - {at: 45s, expect: {launched_of: {preferred: 1, other: 1}, mentions: [0/3 nodes are available]}}
  - {at: 3m, expect: {workers: 1, kept: {busy: 1}, removed: {not_needed: 1}}}
