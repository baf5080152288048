# A pinned node never joins, and its pin keeps it past the start timeout for good.
updaters: true
node_types:
  worker: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: setup_hangs, times: 1}}
  - {at: 0s, submit: {name: train, resources: {CPU: 4}, runs: 1m}}
  - {at: 2m, operator: {action: pin}}
  - {at: 3m, finish: train}
  - {at: 90m, expect: {workers: 1, finding: pinned, problems: 1}}
  - {at: 90m, operator: {action: unpin}}
  - {at: 95m, expect: {workers: 0, finding: type_fails, problems: 0}}
