# A node is pinned with no end and all is paused; Ray's head restarts (any `ray up`). The node is still kept as pinned.
node_types:
  worker: {resources: {CPU: 8}, max_workers: 2}
story:
  - {at: 0s, submit: {name: train, resources: {CPU: 8}, count: 1, runs: 5m}}
  - {at: 3m, operator: {action: pin, kept: busy, why: "core dump"}}
  - {at: 4m, operator: {action: pause}}
  - {at: 20m, fault: {kind: head_restarts}}
  - {at: 21m, expect: {workers: 1, kept: {pinned: 1}}}
