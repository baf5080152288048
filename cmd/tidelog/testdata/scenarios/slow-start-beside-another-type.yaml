# A pod that hangs without a word holds its work for slow_start_s, and later work goes straight to the other type.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1}
node_types:
  hanging: {resources: {GPU: 1}, max_workers: 4, priority: 1, boot: 5h}
  sound: {resources: {GPU: 1}, max_workers: 4}
story:
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 14m, expect: {launched: 2}}
  - {at: 20m, expect: {finished: 2, removed: {not_needed: 2}}}
  - {at: 30m, submit: {resources: {GPU: 1}, runs: 1m}}
  - {at: 33m, expect: {finished: 3, launched_of: {hanging: 2, sound: 3}, finding: type_fails, mentions: [raise slow_start_s]}}
