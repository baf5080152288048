# Nothing is swept while removals are paused, an edit does not load, a rival is or just was live, or a view is in doubt.
node_types:
  worker: {resources: {CPU: 4}, stopped: 3}
story:
  - {at: 1m, edit_node_config: worker, operator: {action: pause, only: removals, for: 10m}}
  - {at: 10m, break_config: half written}
  - {at: 20m, fault: {kind: rival, for: 10m}}
  - {at: 21m, set: {max_workers: 5}}
  - {at: 34m, expect: {stopped: 3}, fault: {kind: wrong_ray, for: 10m}}
  - {at: 43m, fault: {kind: listing_fails, for: 10m}}
  - {at: 52m, expect: {stopped: 3}}
  - {at: 56m, expect: {stopped: 0, finding: cannot_act}}
