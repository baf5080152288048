# Two GPUs stay free. Work takes them without waiting, and they are made good at once.
settings: {idle_timeout_minutes: 1, headroom: [{resources: {GPU: 1}, count: 2}]}
node_types:
  gpu: {resources: {CPU: 8, GPU: 2}, max_workers: 10}
story:
  - {at: 10m, expect: {launched: 1, kept: {headroom: 1}}}
  - {at: 10m, submit: {name: notebook, resources: {GPU: 1}, runs: 5m}}
  - {at: 10m10s, expect: {launched: 2}}
  - {at: 15m1s, expect: {finished: 1}}
  - {at: 30m, expect: {launched: 2, workers: 1, kept: {headroom: 1}}}
  - {at: 31m, set: {headroom: []}}
  - {at: 32m, expect: {workers: 0}}
