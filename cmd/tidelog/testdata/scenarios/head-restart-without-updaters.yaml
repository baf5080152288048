# With no way to restart Ray, the cut-off workers are replaced, all at once in spite of the removal budget.
settings: {upscaling_speed: 100, max_workers: 20}
node_types:
  worker: {resources: {CPU: 1}, running: 20}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 20}}
  - {at: 1m, fault: {kind: head_restarts}}
  - {at: 1m40s, expect: {removed: {lost_contact: 20}}}
  - {at: 4m, expect: {kept: {head: 1, busy: 20}, launched: 20, workers: 20, killed: 20}}
