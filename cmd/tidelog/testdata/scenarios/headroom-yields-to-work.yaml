# The one place goes to work that waits, and back to the headroom afterwards.
settings: {max_workers: 1, idle_timeout_minutes: 1, headroom: [{resources: {GPU: 1}, count: 1}]}
node_types:
  gpu: {resources: {CPU: 4, GPU: 1}, max_workers: 1}
  large: {resources: {CPU: 64}, max_workers: 1}
story:
  - {at: 5m, submit: {name: sort, resources: {CPU: 32}, runs: 5m}}
  - {at: 12m, expect: {finished: 1}}
  - {at: 30m, expect: {launched: 3, launched_of: {gpu: 2}, kept: {headroom: 1}}}
