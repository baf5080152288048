# A replica is updated only once all of its hosts are idle, and then all at once.
updaters: true
settings: {idle_timeout_minutes: 60}
node_types:
  slice: {resources: {TPU: 4}, hosts: 4, running: 4}
story:
  - {at: 0s, submit: {resources: {TPU: 4}, runs: 10m}}
  - {at: 1m, edit_commands: slice}
  - {at: 9m, expect: {kept: {updating: 0}}}
  - {at: 10m10s, expect: {kept: {updating: 4}}}
  - {at: 12m, expect: {workers: 4, launched: 0, finished: 1}}
