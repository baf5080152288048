# Free CPUs on a GPU node meet the headroom, and must not keep that node for good.
settings: {idle_timeout_minutes: 1, headroom: [{resources: {CPU: 2}, count: 1}]}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 4, price_per_hour: 0.2}
  gpu: {resources: {CPU: 8, GPU: 1}, max_workers: 4, price_per_hour: 3, running: 1}
story:
  - {at: 15m, expect: {workers: 1, launched_of: {cpu: 1}, removed: {idle: 1}, kept: {headroom: 1}}}
