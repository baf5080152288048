# A large image takes 25 minutes, and the pod reports no problem. No other type fits, so it stays.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1}
node_types:
  gpu: {resources: {GPU: 1}, max_workers: 4, boot: 25m}
story:
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 20m, expect: {launched: 2, kept: {starting: 2}, mentions: [raise slow_start_s]}}
  - {at: 35m, expect: {launched: 2, finished: 2, removed: {idle: 2}, finding: type_fails}}
