# While the provider cannot be read, nothing is launched or removed, so work gets all the nodes that there are.
settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 8}, max_workers: 8, running: 3}
story:
  - {at: 0s, submit: {name: steady, resources: {CPU: 1}, count: 3, strategy: SPREAD}}
  - {at: 1m, expect: {closed: 2}}
  - {at: 1m, fault: {kind: listing_fails, for: 2m}}
  - {at: 1m15s, expect: {closed: 0}}
  - {at: 5m, expect: {closed: 2}}
