# A pod that its queue never admits keeps its type shut for a day, and no longer.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1}
node_types:
  gpu: {resources: {GPU: 1}, max_workers: 4}
story:
  - {at: 0s, fault: {kind: gated, times: 1}}
  - {at: 0s, submit: {resources: {GPU: 1}, runs: 1m}}
  - {at: 23h, expect: {launched: 1, finding: type_fails}}
  - {at: 25h, expect: {launched: 2, finished: 1, removed: {start_timeout: 1}}}
