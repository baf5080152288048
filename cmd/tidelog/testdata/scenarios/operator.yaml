# A pin and a pause each keep an idle node, and each ends by itself.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 1}, running: 2}
  gpu: {resources: {GPU: 1}, max_workers: 1}
story:
  - {at: 10s, operator: {action: pin, for: 10m, why: core dump}}
  - {at: 20s, operator: {action: pause, for: 5m}}
  - {at: 30s, submit: {resources: {GPU: 1}, count: 2}}
  - {at: 4m, expect: {kept: {pinned: 1, paused: 1}, waiting: {paused: 2}, launched: 0, mentions: ['pinned by operator ("core dump")']}}
  - {at: 7m, expect: {kept: {pinned: 1, busy: 1}, removed: {idle: 1}}}
  - {at: 11m, expect: {workers: 1, removed: {idle: 2}}}
