# Someone's drain is no fault of the type, so the replacement is not of the dearer one.
node_types:
  cheap: {resources: {CPU: 4}, max_workers: 4, price_per_hour: 1}
  dear: {resources: {CPU: 4}, max_workers: 4, price_per_hour: 2}
story:
  - {at: 0s, submit: {name: first, resources: {CPU: 4}, runs: 2m}}
  - {at: 1m, fault: {kind: drained}}
  - {at: 4m, submit: {name: next, resources: {CPU: 4}, count: 2, runs: 2m}}
  - {at: 7m, expect: {finished: 3, launched: 3, launched_of: {cheap: 3}}}
