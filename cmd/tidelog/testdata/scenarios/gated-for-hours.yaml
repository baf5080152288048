# Time behind a scheduling gate does not count against the start deadline, nor towards a slow start.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1}
node_types:
  gpu: {resources: {GPU: 1}, max_workers: 4, boot: 10m}
story:
  - {at: 0s, fault: {kind: gated, by: 3h}}
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 2h, expect: {launched: 2, kept: {starting: 2}, mentions: [SchedulingGated]}}
  - {at: 3h5m, expect: {launched: 2, waiting: {nodes_on_the_way: 2}}}
  - {at: 3h20m, expect: {launched: 2, finished: 2, removed: {idle: 2}, finding: type_fails}}
