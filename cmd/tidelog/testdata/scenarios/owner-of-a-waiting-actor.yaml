# The actor that a task left behind still waits for its node when the task's own has been idle for its timeout.
settings: {idle_timeout_minutes: 1}
node_types:
  maker: {resources: {CPU: 1}}
  host: {resources: {special: 1}, boot: 3m}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, runs: 10s, owns: {kind: actor, resources: {special: 1}, runs: 1m}}}
  - {at: 3m, expect: {kept: {owner: 1}}}
  - {at: 10m, expect: {finished: 2, workers: 0}}
