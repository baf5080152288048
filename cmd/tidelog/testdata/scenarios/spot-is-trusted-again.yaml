# One failed set-up puts the preferred type behind for half an hour. One node is then tried, and the rest follow.
updaters: true
settings: {idle_timeout_minutes: 1}
node_types:
  spot: {resources: {CPU: 1}, priority: 1}
  steady: {resources: {CPU: 1}}
story:
  - {at: 0s, fault: {kind: setup_fails, times: 1}, submit: {resources: {CPU: 1}, runs: 1m}}
  - {at: 20m, submit: {resources: {CPU: 1}, runs: 1m}}
  - {at: 25m, expect: {launched_of: {spot: 1, steady: 2}}}
  - {at: 40m, submit: {resources: {CPU: 1}, count: 3}}
  - {at: 45m, expect: {launched_of: {spot: 2, steady: 4}, problems: 0}}
  - {at: 55m, submit: {resources: {CPU: 1}, count: 3}}
  - {at: 57m, expect: {launched_of: {spot: 5, steady: 4}, finding: type_fails}}
