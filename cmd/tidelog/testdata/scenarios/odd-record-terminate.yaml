# A terminate call fails, and then the instance vanishes. The record settles, and others scale meanwhile.
settings: {idle_timeout_minutes: 1}
node_types:
  small: {resources: {CPU: 2}, running: 1}
  gpu: {resources: {GPU: 1}}
story:
  - {at: 0s, fault: {kind: terminate_fails, for: 10m}}
  - {at: 2m, expect: {kept: {termination_failing: 1}, mentions: [InternalError]}}
  - {at: 2m, submit: {resources: {GPU: 1}, runs: 1h}}
  - {at: 3m, expect: {kept: {termination_failing: 1, busy: 1}}}
  - {at: 4m, fault: {kind: vanishes, type: small}}
  - {at: 13m, expect: {workers: 1, removed: {idle: 1}, kept: {termination_failing: 0}, finding: node_stuck}}
